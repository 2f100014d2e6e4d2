"""Blurring on the lattice. Along any one axis, the vertices form unbroken runs: chains.

An axis lists its chains one after another, and leaves out the vertices that have no neighbour on
it. An entry is twice a vertex's number, plus one if the next entry is its neighbour. So a blur
visits each vertex once and works in place, which keeps its values in the cache.
"""

from typing import TypeAlias

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Bytes, Integers
from spcrf.engine.memory import streamed

Axis: TypeAlias = Integers  # The entries, padding, spare room, and last the number of entries.
Axes: TypeAlias = Integers  # (axes, ...) uint32

_LOOKAHEAD = 48  # The padding is this many zeros, for kernels to look ahead into.
_SHARE_BY_LINK = np.array([0, 0.5], np.float32)
_NEEDED = 2  # Of a vertex's marks, the lower bit says that it is reached.


def room(axes: int, vertices: int) -> Axes:
    """Allocate a row for each axis, long enough for all the vertices."""
    return streamed((axes, vertices + _LOOKAHEAD + 1), np.uint32)


@inline
def _close(entries: Axis, count: int) -> None:
    for index in range(count, count + _LOOKAHEAD):
        entries[index] = 0
    entries[-1] = count


@inline
def follow(ahead: Integers, heads: Integers, is_head: Bytes, entries: Axis) -> None:
    """List an axis's chains, given each vertex's neighbour on one side, or 0.

    `ahead` is (vertices,) uint32. `heads` and `is_head` are scratch, at least as long.
    """
    for vertex in range(len(ahead)):
        is_head[vertex] = ahead[vertex] != 0
    for neighbour in ahead:
        is_head[neighbour] = False
    chains = 0
    for vertex in range(len(ahead)):
        heads[np.uintp(chains)] = vertex
        chains += is_head[vertex]

    count = 0
    for chain in range(chains):
        # Each read waits for the last, so start on the next few chains.
        v.prefetch(ahead, ahead[heads[np.uintp(min(chain + 8, chains - 1))]])
        v.prefetch(ahead, ahead[ahead[heads[np.uintp(min(chain + 4, chains - 1))]]])
        vertex = heads[chain]
        while vertex and count < len(ahead):  # Only two keys that collide could close a loop.
            neighbour = ahead[vertex]
            entries[np.uintp(count)] = 2 * vertex + (neighbour != 0)
            vertex, count = neighbour, count + 1
    _close(entries, count)


@inline
def blur(lanes: int, entries: v.Pointer, count: int, values: v.Pointer) -> None:
    """Add half of its two neighbours on an axis of `count` entries to each row of the values."""
    entry = entries[0]
    own = v.load(values, (entry >> 1) * lanes, lanes)
    from_behind = v.broadcast(np.float32(0), lanes)
    for index in range(count):
        v.prefetch(values, (entries[index + _LOOKAHEAD] >> 1) * lanes)
        share, following = _SHARE_BY_LINK[entry & 1], entries[index + 1]
        ahead = v.load(values, (following >> 1) * lanes, lanes)
        v.store(values, (entry >> 1) * lanes, v.multiply_add(ahead, share, own + from_behind))
        entry, own, from_behind = following, ahead, own * share


def between(axes: Axes, ends: Bytes) -> tuple[Axes, Integers, int]:
    """Keep only the links that a blur takes on its way from a marked vertex to a marked one.

    Numbering the vertices that they need afresh packs them into little memory. Returns the shorter
    axes, each old vertex's new number, and how many there are. It overwrites `ends`.
    """
    reached, numbers = streamed((len(axes), len(ends)), np.uint8), streamed(ends.shape, np.int32)
    reached[0], shorter = ends, room(len(axes), len(ends))
    return shorter, numbers, _between(axes, reached, ends, shorter, numbers)


@kernel
def _between(axes: Axes, reached: Bytes, needed: Bytes, shorter: Axes, numbers: Integers) -> int:
    """`reached` has a row of marks for each axis: the vertices that values reach before it."""
    for axis in range(1, len(axes)):
        for vertex in range(len(needed)):
            reached[axis, vertex] = reached[axis - 1, vertex]
        _mark_neighbours(axes[axis - 1], reached[axis])
    for axis in range(len(axes) - 1, -1, -1):
        for vertex in range(len(needed)):
            reached[axis, vertex] |= needed[vertex] * np.uint8(_NEEDED)
        _keep_links(axes[axis], reached[axis], shorter[axis])
        _mark_neighbours(shorter[axis], needed)

    count, needed[0] = 0, 1
    for vertex in range(len(needed)):
        numbers[vertex] = count
        count += needed[vertex]
    for entries in shorter:
        for index in range(entries[-1]):
            entries[index] = 2 * numbers[entries[index] >> 1] + (entries[index] & 1)
    return count


@inline
def _mark_neighbours(entries: Axis, marks: Bytes) -> None:
    """Spread (vertices,) marks by one link along an axis."""
    entry, own, from_behind = entries[0], marks[entries[0] >> 1], np.uint64(0)
    for index in range(entries[-1]):
        following = entries[index + 1]
        ahead = marks[following >> 1]
        marks[entry >> 1] = own | from_behind | (ahead & entry)
        entry, own, from_behind = following, ahead, own & entry


@inline
def _keep_links(entries: Axis, marks: Bytes, kept: Axis) -> None:
    """Copy the links from a reached to a needed vertex, by (vertices,) marks."""
    own, count, kept_behind = marks[entries[0] >> 1], 0, 0
    for index in range(entries[-1]):
        entry, ahead = entries[index], marks[entries[index + 1] >> 1]
        link = entry & 1 & ((own & ahead // _NEEDED) | (ahead & own // _NEEDED))
        kept[np.uintp(count)] = entry & ~1 | link
        count += link | kept_behind
        own, kept_behind = ahead, link
    _close(kept, count)
