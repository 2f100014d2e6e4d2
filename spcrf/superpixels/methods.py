"""The segmentation methods and their settings: one table for keywords and options alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError
from spcrf._shared.limits import MAX_PIXELS


class Setting(NamedTuple):
    """A setting's type, its inclusive range and its help text."""

    type: type
    low: float
    high: float
    help: str


SETTINGS = {
    "spatial_radius": Setting(int, 1, 100, "How far a pixel looks for like ones, in pixels."),
    "color_radius": Setting(float, 0.01, 1000, "How far colours may differ; larger is coarser."),
    "min_size": Setting(int, 1, math.inf, "Smaller segments join a neighbour."),
    "count": Setting(int, 1, math.inf, "How many segments to aim for."),
    "compactness": Setting(float, 0.01, 1000, "Larger gives squarer segments."),
    "scale": Setting(float, 0.01, 1e6, "Larger gives larger segments."),
    "sigma": Setting(float, 0, 100, "Width of the smoothing done first, in pixels."),
}

# Each method's settings, with their defaults.
METHODS: dict[str, dict[str, Any]] = {
    "meanshift": {"spatial_radius": 7, "color_radius": 6.5, "min_size": 20},
    "bgps": {"count": 15},
    "slic": {"count": 500, "compactness": 10.0},
    "felzenszwalb": {"scale": 100.0, "sigma": 0.8, "min_size": 20},
}

VOLUME_METHODS = ("meanshift", "slic")

# Only mean shift works in strips; the others hold a few hundred bytes for every pixel.
MOST_PIXELS = {"meanshift": MAX_PIXELS, "bgps": 2**25, "slic": 2**26, "felzenszwalb": 2**25}


def resolve_settings(method: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return every setting of `method`: the given ones, checked, and defaults for the rest.

    A value of None counts as not given.
    """
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}: choose among {', '.join(METHODS)}")
    resolved = dict(METHODS[method])
    for name, value in settings.items():
        if value is None:
            continue
        if name not in resolved:
            known = ", ".join(f"`{known}=`" for known in resolved)
            raise InputError(f"{method} has no setting `{name}=`: it takes {known}")
        kind, low, high, _ = SETTINGS[name]
        resolved[name] = as_number(value, f"`{name}=`", kind, low, high)
    return resolved


def check_size(method: str, shape: Sequence[int]) -> None:
    """Refuse an image or a volume of a shape that `method` cannot segment."""
    if len(shape) == 3 and method not in VOLUME_METHODS:
        raise InputError(f'{method} takes no volumes: use `method="meanshift"` or `method="slic"`')
    if math.prod(shape) > MOST_PIXELS[method]:
        remedy = "split it" if method == "meanshift" else 'use `method="meanshift"`'
        raise InputError(
            f"the image has {math.prod(shape):,} pixels, but {method} takes at most "
            f"{MOST_PIXELS[method]:,}: {remedy}"
        )
