"""The geometry of the permutohedral lattice (Adams, Baek and Davis, 2010).

A vertex is known by a 64-bit key: a random linear function of its coordinates. A step along a
lattice axis therefore adds a constant to the key, and neither the dimension nor the range of the
features is limited. Two of a million vertices share a key in fewer than one image in a million.

The helpers serve one block of points. Their positions, remainders, ranks, keys and weights are
(corners, BLOCK), where corners is d + 1; steps are (corners,) and scales (d,).
"""

import functools

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline
from spcrf._shared.typing import Floats, Integers
from spcrf.engine.layout import BLOCK, Planes

# Adding this leaves a whole number in a double's low bits; before AVX-512, no vector instruction
# converts to int64. The high bits cancel in a key, since the steps sum to zero.
_TO_LOW_BITS = 1.5 * 2**52


@functools.cache
def axis_steps(corners: int) -> Integers:
    """Return what a step along each of the d + 1 axes adds to a key. They sum to zero."""
    steps = np.random.PCG64(0).random_raw(corners).view(np.int64)
    steps[-1:] -= steps.sum(keepdims=True)
    return steps


@functools.cache
def elevation_scales(corners: int) -> Floats:
    """Return the factors that make the lattice's blur a Gaussian of unit width."""
    axis = np.arange(corners - 1)
    spread = np.float32(corners * np.sqrt(2 / 3))
    return (spread / np.sqrt((axis + 1) * (axis + 2))).astype(np.float32)


@inline
def elevate(features: Planes, first: int, scales: Floats, position: Floats) -> None:
    """Write the d + 1 coordinates, which sum to zero, of a block of points."""
    later = v.broadcast(np.float32(0), BLOCK)
    for axis in range(len(scales), 0, -1):
        v.prefetch(features[axis - 1], first + 8 * BLOCK)
        scaled = v.load(features[axis - 1], first, BLOCK) * scales[axis - 1]
        v.store(position, axis * BLOCK, later - scaled * axis)
        later += scaled
    v.store(position, 0, later)


@inline
def locate(position: Floats, steps: Integers, remainders: Floats, ranks: Integers) -> v.Vec:
    """Find each point's simplex and return the key of its first corner.

    Writes the point's offset from that corner along each axis, and the offsets' ranks, largest
    first. Ties and rounding go as in pydensecrf, since they decide which vertices exist.
    """
    corners = len(steps)
    shrink = np.float32(1) / np.float32(corners)
    excess = v.broadcast(np.int32(0), BLOCK)
    for axis in range(corners):
        coordinate = v.load(position, axis * BLOCK, BLOCK)
        cell = v.rint(coordinate * shrink)
        v.store(remainders, axis * BLOCK, coordinate - cell * corners)
        excess += v.convert(cell, np.int32)

    key = v.broadcast(np.int64(0), BLOCK)
    for axis in range(corners):
        own, rank = v.load(remainders, axis * BLOCK, BLOCK), excess
        for other in range(axis):
            rank = v.select(v.load(remainders, other * BLOCK, BLOCK) >= own, rank + 1, rank)
        for other in range(axis + 1, corners):
            rank = v.select(v.load(remainders, other * BLOCK, BLOCK) > own, rank + 1, rank)
        # Rounding each coordinate alone can leave the plane; the extreme ranks lead back to it.
        wrap = v.convert(rank < 0, np.int32) - v.convert(rank >= corners, np.int32)
        coordinate = v.load(position, axis * BLOCK, BLOCK)
        cell = v.rint(coordinate * shrink) + v.convert(wrap, np.float32)
        v.store(position, axis * BLOCK, (coordinate - cell * corners) * shrink)
        v.store(ranks, axis * BLOCK, rank + wrap * corners)
        key -= v.reinterpret(v.convert(cell, np.float64) + _TO_LOW_BITS, np.int64) * steps[axis]
    return key


@inline
def walk_corners(
    key: v.Vec, offsets: Floats, ranks: Integers, steps: Integers, keys: Integers, weights: Floats
) -> None:
    """Write every corner's key and barycentric weight.

    Each corner lies one step from the last, along the axis with the next smallest offset.
    """
    corners = len(steps)
    smallest = previous = v.broadcast(np.float32(0), BLOCK)
    for corner in range(corners):
        v.store(keys, corner * BLOCK, key)
        offset = previous
        low = high = v.broadcast(np.uint32(0), BLOCK)  # Halves are cheaper to select.
        for axis in range(corners):
            is_next = v.load(ranks, axis * BLOCK, BLOCK) == corners - 1 - corner
            offset = v.select(is_next, v.load(offsets, axis * BLOCK, BLOCK), offset)
            low = v.select(is_next, steps[axis], low)
            high = v.select(is_next, steps[axis] >> 32, high)
        key += (v.convert(high, np.int64) << 32) | v.convert(low, np.int64)
        if corner == 0:
            smallest = offset
        v.store(weights, corner * BLOCK, offset - previous)
        previous = offset
    v.store(weights, 0, smallest + (1 - previous))
