"""Blurring on the lattice. Along any one axis, the vertices form unbroken runs: chains.

An axis lists its chains one after another, and leaves out the vertices that have no neighbour on
it. An entry is twice a vertex's number, plus one if the next entry is its neighbour. So a blur
visits each vertex once and works in place, which keeps its values in the cache.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Bools, Bytes, Floats, Integers
from spcrf.engine.memory import streamed

Axis: TypeAlias = Integers  # (entries and padding,)

_LOOKAHEAD = 48  # The padding is this many zeros, for kernels to look ahead into.
_SHARE_BY_LINK = np.array([0, 0.5], np.float32)
_NEEDED = 2  # Of a vertex's marks, the lower bit says that it is reached.


def room(axes: int, vertices: int) -> Integers:
    """Allocate a row for each axis, long enough for all the vertices."""
    return streamed((axes, vertices + _LOOKAHEAD), np.uint32)


@inline
def _pad(entries: Axis, count: int) -> int:
    for index in range(count, count + _LOOKAHEAD):
        entries[index] = 0
    return count + _LOOKAHEAD


@inline
def follow(ahead: Integers, is_head: Bools, scratch: Integers, entries: Axis) -> int:
    """List an axis's chains, given each vertex's neighbour on one side, or 0. Return its length.

    They are followed side by side: one at a time, each read would wait for the last. `ahead` is
    (vertices,) uint32; `is_head`, (vertices,), and `scratch`, (3, vertices + 1) uint32, are room.
    """
    queue, owners, places = scratch[0], scratch[1], scratch[2]
    for vertex in range(len(ahead)):
        is_head[vertex] = ahead[vertex] != 0
    for neighbour in ahead:
        is_head[neighbour] = False
    chains = 0
    for vertex in range(len(ahead)):
        queue[np.uintp(chains)] = vertex
        chains += is_head[vertex]
    for chain in range(chains):
        owners[chain], places[chain] = chain, 0

    # Each vertex in the queue adds its neighbour, and becomes an entry. `places` counts them.
    done, count = 0, chains
    while done < count <= len(ahead):
        vertex, chain = queue[np.uintp(done)], owners[np.uintp(done)]
        neighbour = ahead[vertex]
        queue[np.uintp(count)], owners[np.uintp(count)] = neighbour, chain
        queue[np.uintp(done)] = 2 * vertex + (neighbour != 0)
        places[chain] += 1
        done, count = done + 1, count + (neighbour != 0)

    # Sort the entries by their chains.
    start = 0
    for chain in range(chains):
        places[chain], start = start, start + places[chain]
    for index in range(done):
        entries[places[owners[index]]] = queue[index]
        places[owners[index]] += 1
    return _pad(entries, done)


@kernel
def blur(width: v.Width, entries: Axis, values: Floats) -> None:
    """Add half of its two neighbours along an axis to each row of (vertices, lanes) values."""
    lanes = v.constant(width)
    own = v.load(values, (entries[0] >> 1) * lanes, lanes)
    from_behind = v.broadcast(np.float32(0), lanes)
    for index in range(len(entries) - _LOOKAHEAD):
        v.prefetch(values, (entries[index + _LOOKAHEAD] >> 1) * lanes)
        entry = entries[index]
        share = _SHARE_BY_LINK[entry & 1]
        ahead = v.load(values, (entries[index + 1] >> 1) * lanes, lanes)
        v.store(values, (entry >> 1) * lanes, v.multiply_add(ahead, share, own + from_behind))
        own, from_behind = ahead, own * share


def between(axes: Sequence[Axis], ends: Bytes) -> tuple[list[Axis], Bytes]:
    """Keep only the links that a blur takes on its way from a marked vertex to a marked one.

    Returns the shorter axes, and the marks of every vertex that they need.
    """
    reached = [ends]
    for entries in axes[:-1]:
        reached.append(reached[-1].copy())
        _mark_neighbours(entries, reached[-1])

    needed, shorter = ends.copy(), []
    for entries, before in zip(axes[::-1], reached[::-1], strict=True):
        links = room(1, len(entries))[0]
        marks = before | needed * np.uint8(_NEEDED)
        shorter.append(links[: _keep_links(entries, marks, links)])
        _mark_neighbours(shorter[-1], needed)
    return shorter[::-1], needed


@kernel
def _mark_neighbours(entries: Axis, marks: Bytes) -> None:
    """Spread (vertices,) marks by one link along an axis."""
    own, from_behind = marks[entries[0] >> 1], np.uint64(0)
    for index in range(len(entries) - _LOOKAHEAD):
        entry, ahead = entries[index], marks[entries[index + 1] >> 1]
        marks[entry >> 1] = own | from_behind | (ahead & entry)
        own, from_behind = ahead, own & entry


@kernel
def _keep_links(entries: Axis, marks: Bytes, kept: Axis) -> int:
    """Copy the links from a reached to a needed vertex, by (vertices,) marks. Return the length."""
    own, count, kept_behind = marks[entries[0] >> 1], 0, 0
    for index in range(len(entries) - _LOOKAHEAD):
        entry, ahead = entries[index], marks[entries[index + 1] >> 1]
        link = entry & 1 & ((own & ahead // _NEEDED) | (ahead & own // _NEEDED))
        kept[np.uintp(count)] = entry & ~1 | link
        count += link | kept_behind
        own, kept_behind = ahead, link
    return _pad(kept, count)


@kernel
def renumber(entries: Axis, numbers: Integers) -> None:
    """Replace the vertices of an axis by their new (vertices,) numbers."""
    for index in range(len(entries)):
        entries[index] = 2 * numbers[entries[index] >> 1] + (entries[index] & 1)
