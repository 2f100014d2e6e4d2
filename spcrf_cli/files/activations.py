"""Dictionaries of class activation maps, as weakly supervised pipelines save them.

They hold a map for each class that is present, and mostly none for the background.
"""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from spcrf import InputError
from spcrf.arrays import as_array

LARGEST_CLASS = 4095
_RULES = (
    "--background 0.15 (a constant score), --background power:4 (one minus the best map, to "
    "that power), or --background included (key 0 is the background)"
)


class Background(NamedTuple):
    rule: str  # "constant", "power" or "included"
    value: float = 0.0

    @classmethod
    def parse(cls, text: str) -> "Background":
        if text == "included":
            return cls(text)
        with suppress(ValueError):
            value = float(text.removeprefix("power:"))
            if text.startswith("power:") and value > 0:
                return cls("power", value)
            if 0 < value < 1:
                return cls("constant", value)
        raise InputError(f"{text!r} is no background rule; give {_RULES}")


def is_activations(content: Any) -> bool:
    if not isinstance(content, Mapping):
        return False
    if "keys" in content:
        return "high_res" in content or "cam" in content
    return all(isinstance(key, Integral) or str(key).isdecimal() for key in content)


def to_probabilities(
    content: Mapping[Any, Any], background: Background | None, key: str | None = None
) -> np.ndarray:
    """Return (C, H, W) probabilities, up to the last class present. Absent classes get 0."""
    if background is None:
        raise InputError(f"it holds class activation maps, which need a background; give {_RULES}")
    keys, maps = _keys_and_maps(content, key)
    classes = keys if background.rule == "included" else keys + 1
    if not len(keys):
        return np.array([[[1]], [[0]]], np.float32)
    if keys.min() < 0 or classes.max() > LARGEST_CLASS or maps.shape[:-2] != keys.shape:
        raise InputError(
            f"its maps {maps.shape} do not match its keys {keys.tolist()}; save one map for each "
            f"key, and keys from 0 to {LARGEST_CLASS - 1}"
        )
    if background.rule == "included" and 0 not in keys:
        raise InputError(f"it has no key 0 for the background; give {_RULES}")
    if maps.min() < -0.01 or maps.max() > 1.01:
        raise InputError(f"its maps run from {maps.min():g} to {maps.max():g}; scale them to 0..1")

    scores = np.zeros((max(classes.max(), 1) + 1, *maps.shape[1:]), np.float32)
    scores[classes] = maps = maps.clip(0, 1)
    if background.rule == "constant":
        scores[0] = background.value
    elif background.rule == "power":
        scores[0] = (1 - maps.max(axis=0)) ** background.value
    present = np.union1d(classes, 0)
    scores[present] /= np.maximum(scores[present].sum(axis=0), np.finfo(np.float32).tiny)
    return scores


def _keys_and_maps(content: Mapping[Any, Any], key: str | None) -> tuple[np.ndarray, np.ndarray]:
    if "keys" not in content:  # PSA and SEAM
        maps = [as_array(each, "a map") for each in content.values()]
        if len({each.shape for each in maps}) > 1:
            raise InputError("its maps differ in size; save them all at one size")
        return np.array([int(key) for key in content], int), np.array(maps, np.float32)
    key = key or ("high_res" if "high_res" in content else "cam")  # IRN
    if key not in content:
        raise InputError(f"it holds no {key}; give --key high_res or --key cam")
    keys = as_array(content["keys"], "keys").astype(int).ravel()
    return keys, as_array(content[key], key).astype(np.float32)
