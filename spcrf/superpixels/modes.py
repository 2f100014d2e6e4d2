"""Mean-shift filtering: each pixel's colour climbs to the nearest mode of its window's colours.

The window stays on its pixel, so neighbouring pixels read neighbouring memory and a vector of
them moves at once.
"""

import functools
import math

import numpy as np
from numba import float32

from spcrf._compile.jit import inline, kernel
from spcrf._compile.vectors import (
    Vec,
    bits,
    broadcast,
    lane_numbers,
    load,
    maximum,
    multiply_add,
    select,
    store,
    transpose,
)
from spcrf._shared.threads import in_parts
from spcrf._shared.typing import Bools, Bytes, Floats, Integers
from spcrf.superpixels.luv import write_luv
from spcrf.superpixels.regions import GROUP, NOWHERE

WINDOW_SAMPLES = 48
MOST_MOVES = 6
# A mode stops after a move of less than this share of the colour radius, both squared.
SETTLED = 0.05**2

_LANES = 16
_BLOCK = GROUP * _LANES


def find_modes(
    values: Bytes, valid: Bools | None, radii: tuple[float, ...], color_radius: float
) -> Floats:
    """Filter (D, H, W, B) colours with a window of the given radius, in pixels, on each axis.

    Returns the modes in the layout of `Regions.colors`. Invalid pixels have the mode NOWHERE.
    """
    shape, bands = values.shape[:3], values.shape[3]
    window = sample_window(radii, shape)
    reach = np.abs(window).max(axis=0)

    # A margin that no window accepts spares the kernel all bounds checks.
    padded = np.add(shape, 2 * reach) + np.array([0, 0, _LANES])
    strides = np.array([padded[1] * padded[2], padded[2], 1])
    slices, rows = np.indices(shape[:2]).reshape(2, -1)
    starts = slices * strides[0] + rows * strides[1] + reach @ strides
    planes = np.full((max(bands, 3), padded.prod()), NOWHERE, np.float32)
    write_luv(values.reshape(len(starts), -1, bands), planes, starts)
    if valid is not None:
        row, column = np.nonzero(~valid.reshape(len(starts), -1))
        planes[:, starts[row] + column] = NOWHERE

    groups = math.ceil(len(planes) / GROUP)
    modes = np.empty((groups, math.prod(shape) + _LANES, GROUP), np.float32)
    offsets, width = window @ strides, shape[2]

    def filter_rows(start: int, stop: int) -> None:
        mode, shift = np.zeros((2, groups * GROUP, _LANES), np.float32)
        _filter(planes, starts, (start, stop), width, offsets, color_radius**2, mode, shift, modes)

    # A row shorter than a vector spills into the next, so such rows must be taken in order.
    in_parts(filter_rows, len(starts), width if width >= _LANES else 0)
    return modes


@functools.lru_cache
def sample_window(radii: tuple[float, ...], shape: tuple[int, ...]) -> Integers:
    """Return (n, 3) offsets: the centre and at most WINDOW_SAMPLES more, in opposite pairs.

    They are spread evenly over the ellipsoid but on no grid, with which fine patterns would beat.
    """
    # Powers of the root of x^4 = x + 1 step through a cube with low discrepancy.
    steps = 1.2207440846 ** -np.arange(1, 4)
    points = (0.5 + np.arange(32 * WINDOW_SAMPLES)[:, None] * steps) % 1 * 2 - 1
    half_sides = np.minimum(np.ceil(radii), shape) - 0.5
    offsets = np.rint(points * half_sides).astype(np.int64)
    window: set[tuple[int, ...]] = set()
    for layer, row, column in offsets[np.sum((offsets / radii) ** 2, axis=1) < 1].tolist():
        window |= {(layer, row, column), (-layer, -row, -column)}
        if len(window) > WINDOW_SAMPLES:
            break
    return np.array(sorted(window))


@kernel
def _filter(
    planes: Floats,
    starts: Integers,
    rows: tuple[int, int],
    width: int,
    window: Integers,
    limit: float,
    mode: Floats,
    shift: Floats,
    modes: Floats,
) -> None:
    """Write the modes of (B, padded pixels) planes. `mode` and `shift` are (B or more, _LANES)."""
    bands, size = planes.shape
    for row in range(rows[0], rows[1]):
        for step in range(0, width, _LANES):
            column = max(min(step, width - _LANES), 0)  # The last vector overlaps the one before.
            at = starts[row] + column
            for band in range(bands):
                store(mode, band * _LANES, load(planes, band * size + at, _LANES))
            moving = lane_numbers(_LANES) < width - column
            for _ in range(MOST_MOVES):
                if bands == 3:  # As a constant, it takes the loops over further bands away.
                    count = _sum_near_gaps(planes, 3, at, window, limit, mode, shift)
                else:
                    count = _sum_near_gaps(planes, bands, at, window, limit, mode, shift)
                share = select(moving, 1 / maximum(count, 1), 0)
                moving = _move(mode, shift, bands, share) > SETTLED * limit
                if not bits(moving):
                    break
            for group in range(len(modes)):
                by_band = load(mode, group * _BLOCK, _BLOCK)
                pixel = group * modes.shape[1] + row * width + column
                store(modes, pixel * GROUP, transpose(by_band, GROUP))


@inline
def _sum_near_gaps(
    planes: Floats, bands: int, at: int, window: Integers, limit: float, mode: Floats, shift: Floats
) -> Vec:
    """Add to `shift` the gaps from each mode to the window's colours near it, and count those.

    The first three bands stay in registers.
    """
    size = planes.shape[1]
    mode_0 = load(mode, 0, _LANES)
    mode_1 = load(mode, _LANES, _LANES)
    mode_2 = load(mode, 2 * _LANES, _LANES)
    count = shift_0 = shift_1 = shift_2 = broadcast(float32(0), _LANES)
    for offset in window:
        sample = at + offset
        gap_0 = load(planes, sample, _LANES) - mode_0
        gap_1 = load(planes, sample + size, _LANES) - mode_1
        gap_2 = load(planes, sample + 2 * size, _LANES) - mode_2
        distance = multiply_add(gap_2, gap_2, multiply_add(gap_1, gap_1, gap_0 * gap_0))
        for band in range(3, bands):
            gap = load(planes, sample + band * size, _LANES) - load(mode, band * _LANES, _LANES)
            distance = multiply_add(gap, gap, distance)
        near = select(distance < limit, broadcast(float32(1), _LANES), 0)
        count += near
        shift_0 = multiply_add(gap_0, near, shift_0)
        shift_1 = multiply_add(gap_1, near, shift_1)
        shift_2 = multiply_add(gap_2, near, shift_2)
        for band in range(3, bands):
            gap = load(planes, sample + band * size, _LANES) - load(mode, band * _LANES, _LANES)
            store(shift, band * _LANES, load(shift, band * _LANES, _LANES) + gap * near)
    store(shift, 0, shift_0)
    store(shift, _LANES, shift_1)
    store(shift, 2 * _LANES, shift_2)
    return count


@inline
def _move(mode: Floats, shift: Floats, bands: int, share: Vec) -> Vec:
    """Move each mode by its `share` of `shift`, which is cleared. Return the squared lengths."""
    length = zero = broadcast(float32(0), _LANES)
    for start in range(0, bands * _LANES, _LANES):
        step = load(shift, start, _LANES) * share
        store(mode, start, load(mode, start, _LANES) + step)
        store(shift, start, zero)
        length = multiply_add(step, step, length)
    return length
