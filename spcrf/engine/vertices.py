"""Numbering the lattice vertices that a set of points touches, and linking neighbours.

The hash table's entries are single integers: a key's high bits choose the bucket, and the entry
holds its other bits followed by the vertex's number. A bucket is one cache line, searched with one
vector comparison. It nearly always ends the search, which then has no branch to mispredict.
"""

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.threads import in_parts
from spcrf._shared.typing import Bools, Floats, Integers
from spcrf.engine import chains, simplices
from spcrf.engine.layout import BLOCK, Planes, whole_blocks
from spcrf.engine.memory import aligned, streamed

_BUCKET = 8
_LOOKAHEAD = 24
_MASK_BITS = 64
_BLOCK_STARTS = sum(1 << bit for bit in range(0, _MASK_BITS, BLOCK))
_STRIP = _MASK_BITS // BLOCK  # So many blocks of corners fill whole masks.
_CACHED_VERTICES = 1 << 15  # With fewer, the buckets in use stay in the cache without help.


def embed(features: Planes, points: int) -> tuple[Integers, Floats, list[chains.Axis], int]:
    """Place points, given as feature planes, on the lattice.

    Vertices are numbered from 1; number 0 stands for none.

    Returns
    -------
    vertices, weights : (blocks, d + 1, BLOCK) int32 and float32
        The corners of each point's simplex, and its barycentric weights.
    axes : list of d + 1 arrays
        The `chains` along each axis.
    size : int
        The number of vertices, with number 0.
    """
    corners, blocks = len(features) + 1, whole_blocks(points) // BLOCK
    steps, scales = simplices.axis_steps(corners), simplices.elevation_scales(corners)
    vertices = streamed((blocks + _STRIP, corners, BLOCK), np.int32)  # With room to spill.
    weights = streamed((blocks, corners, BLOCK))
    corner_keys = aligned((_STRIP, corners, BLOCK), np.int64)
    room = aligned((3, corners, BLOCK))
    scratch = room[0], room[1], room[2].view(np.int32), corner_keys

    keys = streamed((vertices.size,), np.int64)  # Only the pages that get used take memory.
    block, count, expected = 0, 1, points // 8  # A first guess; the vertices found correct it.
    while block < blocks:
        slots = 1 << (expected * 3 // 2 + 2 * corner_keys.size).bit_length()
        table = aligned((slots,), np.int64, zeroed=True)
        block, count = _embed_blocks(
            features, scales, steps, table, keys, count, block, vertices, weights, scratch
        )
        expected = max(len(table), count * blocks // block)

    return vertices[:blocks], weights, _chains(table, keys[:count], steps), count


def _chains(table: Integers, keys: Integers, steps: Integers) -> list[chains.Axis]:
    """Link each vertex to its neighbours, along every axis."""
    axes, lengths = chains.room(len(steps), len(keys)), np.empty(len(steps), np.intp)

    def link(start: int, stop: int) -> None:
        scratch, is_head = streamed((4, len(keys) + 1), np.uint32), np.empty(len(keys), bool)
        _link(table, keys, steps, scratch, is_head, axes, lengths, start, stop)

    in_parts(link, len(steps), len(keys))
    return [axes[axis, :length] for axis, length in enumerate(lengths.tolist())]


@inline
def _bucket(table: Integers, key: int) -> int:
    return (key >> (64 - v.first_bit(len(table)))) & (len(table) - _BUCKET)


@inline
def _find(table: Integers, key: int) -> tuple[np.uintp, int]:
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
    features: Planes,
    scales: Floats,
    steps: Integers,
    table: Integers,
    keys: Integers,
    count: int,
    first_block: int,
    vertices: Integers,
    weights: Floats,
    scratch: tuple[Floats, Floats, Integers, Integers],
) -> tuple[int, int]:
    """Embed blocks until the table is 3/4 full. Return the next block and the vertex count.

    `keys` has each vertex's key; `vertices` and `weights` are (blocks, corners, BLOCK).
    """
    for number in range(1, count):
        table[_find(table, keys[number])[0]] = keys[number] * len(table) + number

    position, remainders, ranks, corner_keys = scratch
    for start in range(first_block, len(weights), _STRIP):
        if 4 * (count + corner_keys.size) > 3 * len(table):
            return start, count
        for place in range(_STRIP):
            block = min(start + place, len(weights) - 1)  # A repeat adds no vertex.
            simplices.elevate(features, block * BLOCK, scales, position)
            key = simplices.locate(position, steps, remainders, ranks)
            simplices.walk_corners(key, position, ranks, steps, corner_keys[place], weights[block])
        count = _number_corners(table, keys, count, corner_keys, vertices[start])
    return len(weights), count


@inline
def _number_corners(
    table: Integers, keys: Integers, count: int, corner_keys: Integers, numbers: Integers
) -> int:
    """Write the vertex of each of a strip's corners, adding new ones. Return the vertex count."""
    if count > _CACHED_VERTICES:
        for index in range(corner_keys.size):
            v.prefetch(table, _bucket(table, corner_keys.flat[index]))
    # Neighbouring points often share a corner, so look each run up once. Its number spills over
    # the later entries, and later runs overwrite it. Each loop's end costs a mispredicted branch.
    for first in range(0, corner_keys.size, _MASK_BITS):
        own = v.load(corner_keys, first, _MASK_BITS)
        run_starts = v.bits(own != v.shift_in(0, own)) | _BLOCK_STARTS
        while run_starts:
            index = first + v.first_bit(run_starts)
            run_starts &= run_starts - 1
            key = corner_keys.flat[index]
            slot, number = _find(table, key)
            if not number:
                number, count = count, count + 1
                table[slot], keys[number] = key * len(table) + number, key
            v.store(numbers, index, v.broadcast(np.int32(number), BLOCK))
    return count


@kernel
def _link(
    table: Integers,
    keys: Integers,
    steps: Integers,
    scratch: Integers,
    is_head: Bools,
    axes: Integers,
    lengths: Integers,
    start: int,
    stop: int,
) -> None:
    """Write the chains of some axes to their rows of `axes`, and how long each row is."""
    ahead = scratch[3, :-1]
    for axis in range(start, stop):
        _find_neighbours(table, keys, steps[axis], ahead)
        lengths[axis] = chains.follow(ahead, is_head, scratch, axes[axis])


@inline
def _find_neighbours(table: Integers, keys: Integers, step: int, ahead: Integers) -> None:
    """Write the number of the vertex one step ahead of each of (vertices,) keys, or 0."""
    ahead[0] = 0
    for number in range(1, len(keys)):
        v.prefetch(table, _bucket(table, keys[min(number + _LOOKAHEAD, len(keys) - 1)] + step))
        ahead[number] = _find(table, keys[number] + step)[1]
