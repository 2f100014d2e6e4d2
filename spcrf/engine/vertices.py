"""Numbering the lattice vertices that a set of points touches, and linking neighbours."""

from functools import partial

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.threads import in_parts, runs, side_by_side
from spcrf._shared.typing import Floats, Integers
from spcrf.engine import chains, keys, simplices
from spcrf.engine.keys import KeyTable
from spcrf.engine.layout import BLOCK, Planes, whole_blocks
from spcrf.engine.memory import streamed

ROW = 4  # The bytes of a vertex that has one lane.

_STRIP = 8  # blocks, whose corners are numbered together
_MASK_BITS = 64
_MOST_RECENT = 1 << 15  # Enough for a few rows of an image, and few enough to stay in the cache.


def embed(features: Planes, points: int) -> tuple[Integers, Floats, chains.Axes, int]:
    """Place points, given as feature planes, on the lattice.

    Vertices are numbered from 1; number 0 stands for none.

    Returns
    -------
    vertices, weights : (blocks, d + 1, BLOCK) int32 and float32
        The corners of each point's simplex, and its barycentric weights. A corner is `ROW` times
        its vertex's number, which the CPU can scale to an address with no further instruction.
    axes : (d + 1, ...) array
        The `chains` along each axis.
    size : int
        The number of vertices, with number 0.
    """
    shape = whole_blocks(points) // BLOCK, len(features) + 1, BLOCK
    vertices, weights = streamed(shape, np.int32), streamed(shape)
    parts = runs(len(weights), BLOCK)
    table, *others = side_by_side(partial(_embed_part, features, vertices, weights), parts)
    for part, other in zip(parts[1:], others, strict=True):
        numbered = vertices[part].reshape(-1)
        in_parts(partial(renumber, numbered, table.merge(other), numbered), len(numbered))
    axes = chains.room(shape[1], table.count)
    in_parts(partial(_link_axes, table, axes), len(axes), table.count)
    return vertices, weights, axes, table.count


def _embed_part(features: Planes, vertices: Integers, weights: Floats, blocks: slice) -> KeyTable:
    """Embed some blocks, with vertex numbers of their own."""
    corners, block, total = len(features) + 1, blocks.start, blocks.stop - blocks.start
    lattice = simplices.elevation_scales(corners), simplices.axis_steps(corners)
    geometry = streamed((3, corners, BLOCK))
    strip = streamed((3, _STRIP * corners * BLOCK), np.int64)
    table = KeyTable(total * BLOCK // 4 + strip.shape[1] + 1)  # A first guess.
    while True:
        recent = np.zeros(min(len(table.slots) // 4, _MOST_RECENT), np.int64)
        found = table.slots, table.keys, table.count, recent
        out = vertices, weights[: blocks.stop], block
        block, table.count = _embed_blocks(features, *lattice, *found, *out, geometry, strip)
        if block == blocks.stop:
            return table
        table.reserve(table.count * total // (block - blocks.start) + strip.shape[1])


@kernel
def _embed_blocks(
    features: Planes,
    scales: Floats,
    steps: Integers,
    slots: Integers,
    known: Integers,
    count: int,
    recent: Integers,
    vertices: Integers,
    weights: Floats,
    first_block: int,
    geometry: Floats,
    strip: Integers,
) -> tuple[int, int]:
    """Embed blocks until the table is full. Return the next block and the vertex count.

    `slots`, `known` and `count` are a `KeyTable`'s. `vertices` and `weights` are (blocks, corners,
    BLOCK). `geometry` and `strip` are scratch.
    """
    position, remainders, ranks = geometry[0], geometry[1], geometry[2].view(np.int32)
    each = len(steps) * BLOCK
    for start in range(first_block, len(weights), _STRIP):
        if count + strip.shape[1] > len(known):
            return start, count
        blocks = min(_STRIP, len(weights) - start)
        for place in range(blocks):
            simplices.elevate(features, (start + place) * BLOCK, scales, position)
            key = simplices.locate(position, steps, remainders, ranks)
            corner_keys = strip[0][place * each :]
            simplices.walk_corners(key, position, ranks, steps, corner_keys, weights[start + place])
        numbers = v.pointer(vertices[start].ctypes.data, np.int32)
        count = _number(slots, known, count, recent, strip, blocks * each, numbers)
    return len(weights), count


@inline
def _number(
    slots: Integers,
    known: Integers,
    count: int,
    recent: Integers,
    strip: Integers,
    corners: int,
    numbers: v.Pointer,
) -> int:
    """Write the vertex of each key in a strip's first row, adding new ones. Return how many exist.

    Most corners were met a moment or a row ago. `recent` holds their entries of the table, at a
    place that a few bits of the key give, so that only the others need a search.
    """
    wanted, seen, places = strip[0], strip[1], strip[2]
    shift = np.uint64(64 - v.first_bit(len(recent)))
    for corner in range(corners):
        seen[corner] = recent[np.uint64(wanted[corner]) >> shift]

    missed = np.uintp(0)
    for run in range(0, corners, _MASK_BITS):
        misses = 0
        for first in range(run, min(run + _MASK_BITS, corners), BLOCK):
            guess = keys.numbers_in(slots, v.load(seen, first, BLOCK), v.load(wanted, first, BLOCK))
            v.store(numbers, first, guess * ROW)
            misses |= v.bits(guess == 0) << (first - run)
        while misses:
            place = np.uintp(run + v.first_bit(misses))
            wanted[missed], places[missed] = wanted[place], place
            misses, missed = misses & (misses - 1), missed + np.uintp(1)
    count = keys.enter(slots, known, count, wanted[:missed], seen)
    for miss in range(missed):
        numbers[places[miss]] = ROW * seen[miss]
        recent[np.uint64(wanted[miss]) >> shift] = keys.entry(slots, wanted[miss], seen[miss])
    return count


@kernel
def renumber(vertices: Integers, numbers: Integers, out: Integers, start: int, stop: int) -> None:
    """Give a run of (entries,) corners the new numbers of their vertices."""
    for entry in range(np.uintp(start), np.uintp(stop)):
        out[entry] = ROW * numbers[np.uint32(vertices[entry]) // ROW]


def _link_axes(table: KeyTable, axes: chains.Axes, start: int, stop: int) -> None:
    steps = simplices.axis_steps(len(axes))[start:stop]
    scratch = streamed((3, table.count), np.uint32)
    _link(table.slots, table.keys[: table.count], steps, scratch, axes[start:stop])


@kernel
def _link(
    slots: Integers, known: Integers, steps: Integers, scratch: Integers, axes: chains.Axes
) -> None:
    """Write the chains along each axis, given what a step along it adds to a key."""
    ahead, heads, is_head = scratch[0], scratch[1], scratch[2].view(np.uint8)
    for axis in range(len(axes)):  # All the searches come first, while the table is in the cache.
        keys.find_shifted(slots, known, steps[axis], axes[axis])
    for axis in range(len(axes)):
        for vertex in range(len(ahead)):
            ahead[vertex] = axes[axis, vertex]
        ahead[0] = 0
        chains.follow(ahead, heads, is_head, axes[axis])
