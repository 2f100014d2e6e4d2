"""Numbering the lattice vertices that a set of points touches, and linking neighbours.

The hash table's entries are single integers: a key's high bits choose the bucket, and the entry
holds its other bits followed by the vertex's number. A bucket is one cache line, searched with one
vector comparison. It nearly always ends the search, which then has no branch to mispredict.
"""

from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine import simplices
from spcrf.engine.layout import BLOCK, whole_blocks
from spcrf.engine.memory import aligned
from spcrf.jit import inline, kernel

_BUCKET = 8
_LOOKAHEAD = 24
_CACHED_VERTICES = 1 << 15  # With fewer, the buckets in use stay in the cache without help.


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
    corners, blocks = len(features) + 1, whole_blocks(points) // BLOCK
    steps, scales = simplices.axis_steps(corners), simplices.elevation_scales(corners)
    vertices = aligned((blocks + 1, corners, BLOCK), np.int32)[:-1]  # With room to spill.
    weights = aligned((blocks, corners, BLOCK))
    scratch = tuple(aligned((corners, BLOCK), dtype) for dtype in ("f4", "f4", "i4", "i8"))

    keys = aligned((vertices.size + 1,), np.int64)  # Only the pages that get used take memory.
    block, count, expected = 0, 1, points // 8  # A first guess; the vertices found correct it.
    while block < blocks:
        table = aligned(
            (1 << (expected * 3 // 2 + 2 * corners * BLOCK).bit_length(),), np.int64, zeroed=True
        )
        block, count = _embed_blocks(
            features, scales, steps, table, keys, count, block, vertices, weights, scratch
        )
        expected = max(len(table), count * blocks // block)

    neighbours = aligned((corners, 2, whole_blocks(count)), np.int32)
    _link_neighbours(table, keys[:count], steps, neighbours)
    return vertices, weights, neighbours


@inline
def _bucket(table: Any, key: int) -> int:
    return (key >> (64 - v.first_bit(len(table)))) & (len(table) - _BUCKET)


@inline
def _find(table: Any, key: int) -> tuple[Any, int]:
    """Return the slot where a key is or belongs, and its vertex's number, or 0."""
    bucket, number_mask = _bucket(table, key), len(table) - 1
    while True:
        entries = v.load(table, bucket, _BUCKET)
        candidates = v.bits(((entries & ~number_mask) == key * len(table)) | (entries == 0))
        if candidates:
            slot = np.uintp(bucket + v.first_bit(candidates))
            return slot, table[slot] & number_mask
        bucket = (bucket + _BUCKET) & number_mask


@kernel
def _embed_blocks(
    features: Any,
    scales: Any,
    steps: Any,
    table: Any,
    keys: Any,
    count: int,
    first_block: int,
    vertices: Any,
    weights: Any,
    scratch: Any,
) -> tuple[int, int]:
    """Embed blocks until the table is 3/4 full. Return the next block and the vertex count."""
    for number in range(1, count):
        table[_find(table, keys[number])[0]] = keys[number] * len(table) + number

    position, remainders, ranks, corner_keys = scratch
    for block in range(first_block, len(vertices)):
        if 4 * (count + corner_keys.size) > 3 * len(table):
            return block, count
        simplices.elevate(features, block * BLOCK, scales, position)
        first_key = simplices.locate(position, steps, remainders, ranks)
        simplices.walk_corners(first_key, position, ranks, steps, corner_keys, weights[block])
        if count > _CACHED_VERTICES:
            for index in range(corner_keys.size):
                v.prefetch(table, _bucket(table, corner_keys.flat[index]))
        for corner in range(len(steps)):
            # Neighbouring points often share a corner, so look each run up once. Its number spills
            # over the later lanes, and later runs overwrite it.
            row = (block * len(steps) + corner) * BLOCK
            own = v.load(corner_keys, corner * BLOCK, BLOCK)
            run_starts = v.bits(own != v.shift_in(own[0] + 1, own))
            while run_starts:
                lane = v.first_bit(run_starts)
                run_starts &= run_starts - 1
                key = corner_keys[corner, np.uintp(lane)]
                slot, number = _find(table, key)
                if not number:
                    number, count = count, count + 1
                    table[slot], keys[number] = key * len(table) + number, key
                v.store(vertices, row + lane, v.broadcast(np.int32(number), BLOCK))
    return len(vertices), count


@kernel
def _link_neighbours(table: Any, keys: Any, steps: Any, neighbours: Any) -> None:
    for axis in range(len(steps)):
        step, ahead, behind = steps[axis], neighbours[axis, 0], neighbours[axis, 1]
        for first in range(0, 2 * len(ahead), BLOCK):
            v.store(neighbours[axis], first, v.broadcast(np.int32(0), BLOCK))
        for number in range(1, len(keys)):
            v.prefetch(table, _bucket(table, keys[min(number + _LOOKAHEAD, len(keys) - 1)] + step))
            ahead[number] = _find(table, keys[number] + step)[1]
        for number in range(1, len(keys)):
            behind[np.uintp(ahead[number])] = number
        behind[0] = 0
