"""The dictionaries of class activation maps that weakly supervised pipelines save."""

import numbers
from collections.abc import Mapping
from typing import Any, TypeGuard

import numpy as np

from spcrf._shared.arrays import Shape, as_array
from spcrf._shared.errors import InputError
from spcrf._shared.limits import check_classes
from spcrf._shared.typing import Floats, Integers
from spcrf.scores.options import ScoreOptions

DEFAULT_BACKGROUND = 0.15


def is_activation_maps(content: object) -> TypeGuard[Mapping[Any, Any]]:
    """Tell whether this is a map for each class number, or ``keys`` beside a stack of maps."""
    if not isinstance(content, Mapping):
        return False
    stacked = "keys" in content and ("high_res" in content or "cam" in content)
    return stacked or all(isinstance(key, numbers.Integral) for key in content)


def with_background(
    content: Mapping[Any, Any], image: Shape, options: ScoreOptions
) -> tuple[Floats, Integers]:
    """Return (K, *size) probabilities, the background first, and the class id of each plane."""
    keys, maps = _keys_and_maps(content, image)
    # After a CRF, the same pipelines save probabilities under their labels, 0 being background.
    if 0 in keys and np.abs(maps.sum(axis=0) - 1).max() < 0.01:
        return maps, keys
    peak = maps.max(axis=0, keepdims=True, initial=0)
    if peak.max() > 1.05:
        raise InputError(f"the activation maps reach {peak.max():g}; scale each to peak at 1")
    if options.background_power is not None:
        background = np.maximum(1 - peak, 0) ** options.background_power
    else:
        level = DEFAULT_BACKGROUND if options.background is None else options.background
        background = np.full_like(peak, level)
    planes = np.concatenate([background, np.maximum(maps, 0)])
    return planes / np.maximum(planes.sum(axis=0), 1e-12), np.concatenate([[0], keys + 1])


def _keys_and_maps(content: Mapping[Any, Any], image: Shape) -> tuple[Integers, Floats]:
    if "keys" in content:
        keys = as_array(content["keys"], "keys").ravel()
        planes = list(as_array(content.get("high_res", content.get("cam")), "the activation maps"))
    else:
        keys = np.array(list(content))
        planes = [as_array(plane, f"map {key}") for key, plane in content.items()]
    if not planes:
        return np.zeros(0, np.intp), np.zeros((0, *image), np.float32)
    shapes = {plane.shape for plane in planes}
    if (
        len(shapes) > 1
        or planes[0].ndim != len(image)
        or not len(planes) == len(keys) == len(set(keys))
        or keys.min() < 0
    ):
        raise InputError(
            f"expected maps of one size, one for each class number from 0, but the keys are "
            f"{keys.tolist()} and the {len(planes)} maps have shapes {sorted(shapes)}"
        )
    check_classes(int(keys.max()) + 2)
    order = np.argsort(keys)
    return keys[order].astype(np.intp), np.stack(planes, dtype=np.float32)[order]
