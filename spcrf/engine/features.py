"""An image's positions and colours, divided by a kernel's widths: the points of its lattice."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from spcrf._compile.jit import kernel
from spcrf._shared.threads import in_parts
from spcrf._shared.typing import Floats
from spcrf.engine.layout import Planes, planes

_NO_COLORS = np.empty((0, 0), np.uint8)


def image_features(
    shape: Sequence[int],
    sigmas: Sequence[float],
    colors: np.ndarray | None = None,
    color_sigmas: float | Sequence[float] | None = None,
    origin: Sequence[int] | None = None,
) -> Planes:
    """Return the feature planes that `Lattice.for_image` embeds.

    They are column, row, then bands, as in pydensecrf: the order changes the lattice's rounding.
    """
    points, columns = math.prod(shape), shape[-1]
    bands = _NO_COLORS if colors is None else colors.reshape(points, -1)
    if bands.dtype != np.uint8:
        bands = bands.astype(np.float32, copy=False)
    features = planes(len(shape) + bands.shape[1], points)
    axes = np.array([shape[::-1], origin[::-1] if origin else [0] * len(shape)])
    widths = np.empty(len(features), np.float32)
    widths[: len(shape)], widths[len(shape) :] = sigmas[::-1], color_sigmas
    in_parts(partial(_write_rows, axes, bands, widths, features), points // columns, columns)
    return features


@kernel
def _write_rows(
    axes: np.ndarray, bands: np.ndarray, widths: Floats, features: Planes, start: int, stop: int
) -> None:
    """`axes` has the size of each axis, last first, and its origin. `bands` is (points, B)."""
    sizes, origin, columns = axes[0], axes[1], axes[0, 0]
    for row in range(start, stop):
        first, rest = row * columns, row
        for plane in range(len(features)):
            out, band = features[plane][first : first + columns], plane - len(sizes)
            if plane == 0:
                for column in range(columns):
                    out[column] = np.int32(origin[0] + column)
            elif band < 0:
                rest, place = divmod(rest, sizes[plane])
                for column in range(columns):
                    out[column] = origin[plane] + place
            else:
                for column in range(columns):
                    out[column] = bands[np.uintp(first + column), band]
            for column in range(columns):
                out[column] /= widths[plane]
