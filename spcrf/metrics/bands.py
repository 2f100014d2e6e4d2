"""The pixels near a mask's boundaries, for images and volumes alike.

Bands are thin, so a few shifted comparisons of whole arrays beat a distance transform, and
scoring needs neither Numba nor SciPy, whose imports take longer than a folder of masks.
"""

import functools
import itertools
import math
import operator

import numpy as np

from spcrf._shared.arrays import Window
from spcrf._shared.typing import Bools, Integers


def label_boundary(labels: Integers) -> Bools:
    """Mark the pixels with a neighbour of another label along an axis. The frame is no boundary."""
    boundary = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        here, there = _shifted(axis, 1)
        differs = labels[here] != labels[there]
        boundary[here] |= differs
        boundary[there] |= differs
    return boundary


def within(seeds: Bools, width: int) -> Bools:
    """Mark the pixels at a Euclidean distance below `width` from a seed.

    A ball is a bundle of rows. The seeds grow along their rows a pixel at a time, and each length
    is stamped onto the other rows that need it, eight pixels to a byte.
    """
    # With this margin, a step along any axis is a shift of the flat array.
    margins = [min(width, side) - 1 for side in seeds.shape]
    shape = [side + margin for side, margin in zip(seeds.shape, margins, strict=True)]
    shape[-1] += -shape[-1] % 8
    padded, inside = np.zeros(shape, bool), tuple(map(slice, seeds.shape))
    padded[inside] = seeds

    grown, band = padded.ravel(), np.zeros(padded.size // 8, np.uint8)
    for reach, shifts in enumerate(_ball_rows(width, tuple(margins), padded.strides)):
        if reach:
            previous = grown.copy()
            grown[1:] |= previous[:-1]
            grown[:-1] |= previous[1:]
        if shifts:
            bits = np.packbits(grown)
        for shift in shifts:
            band[shift:] |= bits[: len(bits) - shift]
            band[: len(bits) - shift] |= bits[shift:]
    return np.unpackbits(band).view(bool).reshape(shape)[inside]


@functools.lru_cache
def _ball_rows(width: int, margins: tuple[int, ...], strides: tuple[int, ...]) -> list[list[int]]:
    """For each half-length, list the ball's rows from its centre on, as shifts in bytes of bits."""
    rows: list[list[int]] = [[] for _ in range(margins[-1] + 1)]
    for offset in itertools.product(*(range(-margin, margin + 1) for margin in margins[:-1])):
        room = width**2 - 1 - sum(step**2 for step in offset)
        shift = sum(map(operator.mul, offset, strides)) // 8
        if room >= 0 and shift >= 0:
            rows[min(math.isqrt(room), margins[-1])].append(shift)
    return rows


def rim(labels: Integers, depth: int) -> Bools:
    """Mark what eroding each class by a square of side 2 `depth` + 1 removes, frame included."""
    side = 2 * depth + 1
    marked = np.ones(labels.shape, bool)
    if min(labels.shape) < side:
        return marked
    # Is the box with this corner all of one label? Its side doubles at each step.
    corners, uniform = labels, marked
    for axis in range(labels.ndim):
        length = 1
        while length < side:
            step = min(length, side - length)
            here, there = _shifted(axis, step)
            uniform = uniform[here] & uniform[there] & (corners[here] == corners[there])
            corners, length = corners[here], length + step
    marked[(slice(depth, -depth),) * labels.ndim] = ~uniform
    return marked


def _shifted(axis: int, step: int) -> tuple[Window, Window]:
    """Return the indices that pair each pixel with the one `step` further along an axis."""
    leading = (slice(None),) * axis
    return (*leading, slice(None, -step)), (*leading, slice(step, None))
