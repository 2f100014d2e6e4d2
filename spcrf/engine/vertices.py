"""Numbering the lattice vertices that a set of points touches, and linking neighbours."""

from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine import simplices
from spcrf.engine.layout import BLOCK, aligned, whole_blocks
from spcrf.jit import inline, kernel

# The hash table compares a key with a whole cache line of slots at once. At most half full, it
# nearly always ends a search in the first bucket, so the search has no branch to mispredict.
_BUCKET = 8


def embed(features: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Place points, given as feature planes, on the lattice.

    Vertices are numbered from 1; number 0 stands for a missing neighbour.

    Returns
    -------
    vertices, weights : (blocks, d + 1, BLOCK) int32 and float32
        The corners of each point's simplex, and its barycentric weights.
    neighbours : (d + 1, 2, vertices) int32
        Each vertex's two neighbours along each axis, padded to whole blocks.
    """
    dimensions = len(features)
    steps, scales = simplices.axis_steps(dimensions), simplices.elevation_scales(dimensions)
    shape = (whole_blocks(points) // BLOCK, dimensions + 1, BLOCK)
    vertices, weights = aligned(shape, np.int32), aligned(shape)
    floats, ranks, keys = (
        aligned((2, *shape[1:])),
        aligned(shape[1:], np.int32),
        aligned(shape[1:], np.int64),
    )

    known = np.zeros(1, np.int64)
    block, expected = 0, points // 4
    while block < len(vertices):
        slots = 2 << (expected + keys.size).bit_length()
        table = aligned((slots,), np.int64, zeroed=True), aligned((slots,), np.int32)
        count, known = (
            len(known),
            np.concatenate([known, np.empty(slots // 2 - len(known), np.int64)]),
        )
        block, count = _embed_blocks(
            features, scales, steps, table, known, count, block,
            vertices, weights, floats[0], floats[1], ranks, keys,
        )  # fmt: skip
        known = known[:count]
        expected = max(slots // 2, min(count * len(vertices) // block, 4 * slots))

    neighbours = aligned((dimensions + 1, 2, whole_blocks(count)), np.int32, zeroed=True)
    _link_neighbours(table, known, steps, neighbours)
    return vertices, weights, neighbours


@inline
def _find_slot(slot_keys: Any, key: int) -> tuple[int, bool]:
    """Return the slot that holds a key, or else the one that would, and which it is."""
    last_bucket = len(slot_keys) - _BUCKET
    bucket = (key >> 32) & last_bucket
    while True:
        held = v.load(slot_keys, bucket, _BUCKET)
        matches = v.bits(held == key)
        candidates = matches | v.bits(held == 0)
        if candidates:
            return bucket + v.first_bit(candidates), matches != 0
        bucket = (bucket + _BUCKET) & last_bucket


@kernel
def _embed_blocks(
    features: Any, scales: Any, steps: Any, table: Any, known: Any, count: int, first_block: int,
    vertices: Any, weights: Any, position: Any, remainders: Any, ranks: Any, keys: Any,
) -> tuple[int, int]:  # fmt: skip
    """Embed blocks until the table is full. Return the next block and the vertex count."""
    slot_keys, slot_numbers = table
    for number in range(1, count):
        slot, _ = _find_slot(slot_keys, known[number])
        slot_keys[slot], slot_numbers[slot] = known[number], number

    for block in range(first_block, len(vertices)):
        if count + keys.size > len(known):
            return block, count
        simplices.elevate(features, block * BLOCK, scales, position)
        first_key = simplices.locate(position, steps, remainders, ranks)
        simplices.walk_corners(first_key, position, ranks, steps, keys, weights[block])
        for corner in range(len(steps)):
            for point in range(BLOCK):
                key = keys[corner, point]
                slot, found = _find_slot(slot_keys, key)
                if not found:
                    slot_keys[slot], slot_numbers[slot], known[count] = key, count, key
                    count += 1
                vertices[block, corner, point] = slot_numbers[slot]
    return len(vertices), count


@kernel
def _link_neighbours(table: Any, known: Any, steps: Any, neighbours: Any) -> None:
    slot_keys, slot_numbers = table
    for axis in range(len(steps)):
        for number in range(1, len(known)):
            slot, found = _find_slot(slot_keys, known[number] + steps[axis])
            ahead = slot_numbers[slot] * found
            neighbours[axis, 0, number] = ahead
            neighbours[axis, 1, ahead] = number
        neighbours[axis, 1, 0] = 0
