"""Kernels that build a lattice: the vertices around each point, and each vertex's neighbours.

The geometry and the keys are those of `spcrf.engine.simplices`. A tile has a row for each point,
and a column for each of its d + 1 coordinates or corners; spare columns hold zeros. Keys live in a
hash table with linear probing, in which 0 marks a free slot.
"""

import triton
import triton.language as tl

_ORIGIN_KEY = tl.constexpr(0x2545F4914F6CDD1D)  # Any number but 0.


@triton.jit
def nearest_integer(x: tl.tensor) -> tl.tensor:
    """Round floats of up to 2**22, ties to even: a sum with 1.5 * 2**23 has no bits for a fraction.

    The interpreter has no `rint`.
    """
    return (x + 12582912.0).to(tl.int32, bitcast=True) - 0x4B400000


@triton.jit
def _pick(tile: tl.tensor, chosen: tl.tensor) -> tl.tensor:
    """Return the one chosen column."""
    return tl.sum(tl.where(chosen, tile, 0), 1, keep_dims=True)


@triton.jit
def _anywhere(mask: tl.tensor) -> tl.tensor:
    return tl.max(mask.to(tl.int32)) > 0


@triton.jit
def _first_slot(key: tl.tensor, last_slot: tl.tensor) -> tl.tensor:
    return (key >> 32).to(tl.int32) & last_slot


@triton.jit
def _elevate(
    features: tl.tensor,
    room: tl.tensor,
    widths: tl.tensor,
    scales: tl.tensor,
    column: tl.tensor,
    D: tl.constexpr,
) -> tl.tensor:
    """Return the coordinates, which sum to zero, of the points whose first features these are."""
    later = tl.zeros(features.shape, tl.float32)
    position = later + tl.zeros(column.shape, tl.float32)
    for axis in tl.static_range(D - 1, -1, -1):
        # On a GPU, `/` is approximate.
        feature = tl.div_rn(tl.load(features + axis * room), tl.load(widths + axis))
        scaled = feature * tl.load(scales + axis)
        position = tl.where(column == axis + 1, later - scaled * (axis + 1), position)
        later += scaled
    return tl.where(column == 0, later, position)


@triton.jit
def _locate(position: tl.tensor, column: tl.tensor, D: tl.constexpr) -> tl.tuple:
    """Return each simplex's first corner, the point's offsets from it, and their ranks."""
    shrink = tl.full((1, 1), 1 / (D + 1), tl.float32)
    cell = nearest_integer(position * shrink)
    remainder = position - (cell * (D + 1)).to(tl.float32)
    rank = tl.zeros_like(cell) + tl.sum(cell, 1, keep_dims=True)
    for axis in tl.static_range(D + 1):
        rival = _pick(remainder, column == axis)
        rank += ((rival > remainder) | ((rival == remainder) & (axis < column))).to(tl.int32)
    wrap = (rank < 0).to(tl.int32) - (rank > D).to(tl.int32)
    cell += wrap
    return cell, (position - (cell * (D + 1)).to(tl.float32)) * shrink, rank + wrap * (D + 1)


@triton.jit
def _corners(position: tl.tensor, steps: tl.tensor, column: tl.tensor, D: tl.constexpr) -> tl.tuple:
    """Return every corner's key and barycentric weight."""
    cell, offsets, ranks = _locate(position, column, D)
    strides = cell.to(tl.int64) * tl.load(steps + column, column <= D, 0)
    key = tl.zeros_like(strides) + _ORIGIN_KEY - tl.sum(strides, 1, keep_dims=True)
    weight = tl.zeros_like(offsets) + (column == 0).to(tl.float32)
    for axis in tl.static_range(D + 1):
        # The walk from corner to corner takes this axis on leaving one, and reaches the next.
        left = D - _pick(ranks, column == axis)
        reached = tl.where(left < D, left + 1, 0)
        offset = _pick(offsets, column == axis)
        key += tl.where(column > left, tl.load(steps + axis), 0)
        weight += tl.where(column == left, offset, 0.0) - tl.where(column == reached, offset, 0.0)
    return key, weight


@triton.jit
def _insert(
    table: tl.tensor, last_slot: tl.tensor, key: tl.tensor, wanted: tl.tensor, aside: tl.tensor
) -> tl.tuple:
    """Find or add the `wanted` keys. Return their slots, and 1 for each that was added.

    `atomic_cas` takes no mask, so lanes that claim nothing swap a key for itself in a slot `aside`.
    """
    slot, searching = _first_slot(key, last_slot), wanted
    is_new = tl.zeros(key.shape, tl.int32)
    while _anywhere(searching):
        held = tl.load(table + slot, searching, 1)
        claiming = searching & (held == 0)
        if _anywhere(claiming):
            address = table + tl.where(claiming, slot, aside)
            before = tl.atomic_cas(address, tl.where(claiming, 0, key), key, sem="relaxed")
            won = claiming & (before == 0)
            is_new += won.to(tl.int32)
            held = tl.where(won, key, tl.where(claiming, before, held))
        searching = searching & (held != key)
        slot = (slot + searching.to(tl.int32)) & last_slot
    return slot, is_new


@triton.jit
def embed(
    features: tl.tensor,
    present: tl.tensor,
    widths: tl.tensor,
    scales: tl.tensor,
    steps: tl.tensor,
    table: tl.tensor,
    numbers: tl.tensor,
    last_slot: tl.tensor,
    keys: tl.tensor,
    count: tl.tensor,
    slots: tl.tensor,
    weights: tl.tensor,
    D: tl.constexpr,
    COLUMNS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Write the (D + 1, room) `slots` and `weights` of the corners of (D, room) `features`.

    Each new vertex of a point that is `present` takes the next number from `count`. That goes to
    its slot in `numbers`, and its key to that place in `keys`.
    """
    room = tl.num_programs(0) * BLOCK
    point = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    column = tl.arange(0, COLUMNS)[None, :]
    position = _elevate(features + point, room, widths, scales, column, D)
    key, weight = _corners(position, steps, column, D)
    wanted = (tl.load(present + point) != 0) & (column <= D)
    slot, is_new = _insert(table, last_slot, key, wanted, (point * COLUMNS + column) & last_slot)
    tl.store(slots + column * room + point, slot, column <= D)
    tl.store(weights + column * room + point, tl.where(wanted, weight, 0.0), column <= D)

    # A block numbers its vertices in a run, so those that are near in the image are in memory too.
    of_point = tl.sum(is_new, 1)
    first = tl.atomic_add(count, tl.sum(of_point), sem="relaxed")
    number = first + (tl.cumsum(of_point, 0) - of_point)[:, None] + tl.cumsum(is_new, 1) - 1
    tl.store(numbers + slot, number, is_new > 0)
    tl.store(keys + number, key, is_new > 0)


@triton.jit(do_not_specialize=["count"])
def link(
    keys: tl.tensor,
    count: tl.tensor,
    steps: tl.tensor,
    table: tl.tensor,
    numbers: tl.tensor,
    last_slot: tl.tensor,
    neighbours: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """Write each vertex's (axes, 2, size) `neighbours`. Vertex 0 stands for any that is missing."""
    size, axis = tl.num_programs(0) * BLOCK, tl.program_id(1)
    vertex = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    side = tl.arange(0, 2)[None, :]
    exists = (vertex > 0) & (vertex < count)
    key = tl.load(keys + vertex, exists, 0) + (2 * side - 1) * tl.load(steps + axis)
    slot = _first_slot(key, last_slot)
    held = tl.load(table + slot, exists, 0)
    while _anywhere((held != 0) & (held != key)):
        searching = (held != 0) & (held != key)
        slot = (slot + searching.to(tl.int32)) & last_slot
        held = tl.where(searching, tl.load(table + slot, searching, 0), held)
    tl.store(neighbours + (2 * axis + side) * size + vertex, tl.load(numbers + slot, held != 0, 0))
