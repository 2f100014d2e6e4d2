"""Maps with no channel for the background: activation maps, sigmoids, or an object's logits."""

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
_NESTED_SHARE, _NESTED_SLACK = 0.9, 0.15
_NESTING_SAMPLE = 1000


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
    if (peak := maps.max(initial=0)) > 1.05:
        raise InputError(f"the activation maps reach {peak:g}; scale each to peak at 1")
    return _against_background(np.maximum(maps, 0), options), np.concatenate([[0], keys + 1])


def from_independent(maps: Floats, are_logits: bool, options: ScoreOptions) -> tuple[Floats, str]:
    """Put "none of them" before (K, *size) logits or chances, and return them with their kind."""
    level = np.clip(0.5 if options.background is None else options.background, 1e-6, 1 - 1e-6)
    odds = np.float32(level / (1 - level))
    chances = (1 + np.tanh(maps / 2)) / 2 if are_logits else maps
    nested = _nested(chances)
    if not nested and are_logits and options.background_power is None:
        return np.concatenate([0 * maps[:1] + np.log(odds), maps]), "logits"
    if not nested and options.describes_maps:
        return _against_background(chances, options), "probabilities"
    none = 1 - chances.max(axis=0, keepdims=True)
    planes = np.concatenate([odds * none ** (options.background_power or 1), chances])
    for outer, inner in nested:
        planes[1 + outer] *= 1 - chances[inner]
    return _normalized(planes), "probabilities"


def from_regions(chances: np.ndarray, regions: tuple[int, ...]) -> Floats:
    """Return each class's probability, where a region past one half covers those before it."""
    planes = np.zeros((max(regions) + 1, *chances.shape[1:]), np.float32)
    uncovered = np.ones_like(planes[0])
    for label, chance in zip(regions[::-1], chances[::-1], strict=True):
        np.maximum(planes[label], np.minimum(chance, uncovered), out=planes[label])
        np.minimum(uncovered, 1 - chance, out=uncovered)
    np.maximum(planes[0], uncovered, out=planes[0])
    return _normalized(planes)


def _nested(maps: Floats) -> list[tuple[int, int]]:
    """Return each region that holds another, with that one. Of equals, the later is inside."""
    maps = maps.reshape(len(maps), -1)
    areas, pairs = np.count_nonzero(maps > 0.5, axis=1), []
    for inner in np.flatnonzero(areas):
        within = maps[:, np.flatnonzero(maps[inner] > 0.5)[:: areas[inner] // _NESTING_SAMPLE + 1]]
        holds = ((within > 0.5) & (within > within[inner] - _NESTED_SLACK)).mean(axis=1)
        pairs += [
            (int(outer), int(inner))
            for outer in np.flatnonzero(holds >= _NESTED_SHARE)
            if (areas[outer], inner) > (areas[inner], outer)
        ]
    return pairs


def _against_background(maps: Floats, options: ScoreOptions) -> Floats:
    peak = maps.max(axis=0, keepdims=True, initial=0)
    if options.background_power is not None:
        background = np.maximum(1 - peak, 0) ** options.background_power
    else:
        level = DEFAULT_BACKGROUND if options.background is None else options.background
        background = np.full_like(peak, level)
    return _normalized(np.concatenate([background, maps]))


def _normalized(planes: Floats) -> Floats:
    return planes / np.maximum(planes.sum(axis=0), 1e-12)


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
