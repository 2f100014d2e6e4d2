"""Splatting a chunk of labels onto lattice vertices, blurring it there, and slicing it back."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Floats, Integers
from spcrf.engine import chains
from spcrf.engine.chunks import load_block, prefetch_ahead
from spcrf.engine.layout import BLOCK, Chunk, Plane
from spcrf.engine.routes import Route

# Several routes make more streams than the CPU follows by itself.
_TABLE_PREFETCH, _SCALE_PREFETCH = 32 * BLOCK, 8 * BLOCK
_GROUP = 4  # So many pixels share each read of the weights. Reads are what limits the speed.
_FEW_CORNERS, _MORE_CORNERS = 3, 6  # For a flat image's positions, and with its colours.

_ADDRESSES = ("vertices", "weights", "scales", "values", "axes")
_SIZES = ("corners", "size", "axis_bytes", "axis_length")
_RECORD = np.dtype([*((name, np.intp) for name in _ADDRESSES + _SIZES), ("gains", "f", 8)], True)
_Tables: TypeAlias = tuple[v.Pointer, v.Pointer]  # A block's (corners, BLOCK) vertices and weights.
Records: TypeAlias = np.ndarray  # (routes, 2) of `_RECORD`: the source, and the target


def as_records(routes: Sequence[Route], memory: Floats) -> Records:
    """Describe routes whose vertices follow each other in (vertices, lanes) memory.

    Records hold addresses, so that one compilation serves any number of them. The caller must
    keep the arrays alive.
    """
    records, first = np.empty((len(routes), 2), _RECORD), 0
    for place, (source, axes, target, size, gain, _) in enumerate(routes):
        _describe(*source, *target, axes, memory[first : first + size], gain, records, place)
        first += size
    return records


@kernel
def _describe(
    vertices: Integers,
    weights: Floats,
    scales: Plane,
    target_vertices: Integers,
    target_weights: Floats,
    target_scales: Plane,
    axes: chains.Axes,
    values: Floats,
    gain: float,
    records: Records,
    place: int,
) -> None:
    """Fill one route's records. In Python, each address would build an object first."""
    ends = (vertices, weights, scales), (target_vertices, target_weights, target_scales)
    for end in range(2):
        record, tables = records[place, end], ends[end]
        record.vertices, record.weights = tables[0].ctypes.data, tables[1].ctypes.data
        record.scales, record.values = tables[2].ctypes.data, values.ctypes.data
        record.corners, record.size = len(axes), len(values)
        # Given a single gain, LLVM would undo the tiling that `fan_out` needs.
        v.store(record.gains, 0, v.broadcast(np.float32(gain if end else 1), 8))
        record.axes, record.axis_bytes = axes.ctypes.data, axes.strides[0]
        record.axis_length = axes.shape[1]


@kernel
def spread(width: v.Width, records: Records, chunk: Chunk) -> None:
    """Splat a chunk onto the vertices of every route, and blur it."""
    lanes = v.constant(width)
    for route in range(len(records)):
        values = v.pointer(records[route, 0].values, np.float32)
        for at in range(records[route, 0].size * lanes):
            values[at] = 0
    for first in range(0, len(chunk), BLOCK):
        prefetch_ahead(chunk, first, lanes)
        for route in range(len(records)):
            _unrolled(_splat, lanes, records[route, 0], chunk, first)
    for route in range(len(records)):
        source = records[route, 0]
        for axis in range(source.corners):
            entries = v.pointer(source.axes + axis * source.axis_bytes, np.uint32)
            count = entries[source.axis_length - 1]
            chains.blur(lanes, entries, count, v.pointer(source.values, np.float32))


@inline
def _splat(lanes: int, corners: int, source: np.record, chunk: Chunk, first: int) -> None:
    tables, values = _open(source, corners, first)
    for pixel in range(0, BLOCK, _GROUP):
        own = _group(chunk, first + pixel, lanes)
        scales = _scales(source, first + pixel, lanes)
        for corner in range(corners):
            rows, shares = _corner(tables, corner * BLOCK + pixel, scales, lanes)
            for n in range(_GROUP):
                total = v.multiply_add(own[n], shares[n], _row(values + rows[n], lanes))
                v.store(v.pointer(values + rows[n], np.float32), 0, total)


@kernel
def slice_onto(
    width: v.Width, records: Records, base: Chunk, out: Chunk, start: int, stop: int
) -> None:
    """For some blocks, add each route's vertices in turn to `base`, or to zero if it is empty."""
    lanes = v.constant(width)
    for first in range(start * BLOCK, stop * BLOCK, BLOCK):
        so_far = base if len(base) else out
        prefetch_ahead(so_far, first, lanes)
        prefetch_ahead(out, first, lanes)
        if not len(base):
            v.store(out, first * lanes, v.repeat(v.broadcast(np.float32(0), BLOCK), lanes))
        elif not len(records):
            v.store(out, first * lanes, load_block(base, first, lanes))
        for route in range(len(records)):
            _unrolled(_slice, lanes, records[route, 1], (so_far, out), first)
            so_far = out


@inline
def _slice(
    lanes: int, corners: int, target: np.record, chunks: tuple[Chunk, Chunk], first: int
) -> None:
    base, out = chunks
    tables, values = _open(target, corners, first)
    for pixel in range(0, BLOCK, _GROUP):
        totals = _group(base, first + pixel, lanes)
        scales = _scales(target, first + pixel, lanes)
        for corner in range(corners):
            rows, shares = _corner(tables, corner * BLOCK + pixel, scales, lanes)
            totals = (
                v.multiply_add(_row(values + rows[0], lanes), shares[0], totals[0]),
                v.multiply_add(_row(values + rows[1], lanes), shares[1], totals[1]),
                v.multiply_add(_row(values + rows[2], lanes), shares[2], totals[2]),
                v.multiply_add(_row(values + rows[3], lanes), shares[3], totals[3]),
            )
        for n in range(_GROUP):
            v.store(out, (first + pixel + n) * lanes, totals[n])


@inline
def _unrolled(
    step: Callable[..., None], lanes: int, record: np.record, chunks: object, first: int
) -> None:
    """Splat or slice a block. The usual numbers of corners go as constants, to unroll its loops."""
    if record.corners == _FEW_CORNERS:
        step(lanes, _FEW_CORNERS, record, chunks, first)
    elif record.corners == _MORE_CORNERS:
        step(lanes, _MORE_CORNERS, record, chunks, first)
    else:
        step(lanes, record.corners, record, chunks, first)


@inline
def _open(record: np.record, corners: int, first: int) -> tuple[_Tables, int]:
    """Return the tables of a block, and the address of the route's vertices."""
    vertices = v.pointer(record.vertices + 4 * first * corners, np.uint32)
    weights = v.pointer(record.weights + 4 * first * corners, np.float32)
    v.prefetch(v.pointer(record.scales, np.float32), first + _SCALE_PREFETCH)
    for corner in range(corners):
        v.prefetch(vertices, corner * BLOCK + _TABLE_PREFETCH)
        v.prefetch(weights, corner * BLOCK + _TABLE_PREFETCH)
    return (vertices, weights), record.values


@inline
def _row(address: int, lanes: int) -> v.Vec:
    return v.load(v.pointer(address, np.float32), 0, lanes)


@inline
def _group(chunk: Chunk, pixel: int, lanes: int) -> tuple[v.Vec, ...]:
    return (
        v.load(chunk, pixel * lanes, lanes),
        v.load(chunk, (pixel + 1) * lanes, lanes),
        v.load(chunk, (pixel + 2) * lanes, lanes),
        v.load(chunk, (pixel + 3) * lanes, lanes),
    )


@inline
def _scales(record: np.record, pixel: int, lanes: int) -> v.Vec:
    scales = v.load(v.pointer(record.scales, np.float32), pixel, _GROUP)
    return v.tile(scales, lanes) * v.tile(v.load(record.gains, 0, lanes), _GROUP)


@inline
def _corner(
    tables: _Tables, entry: int, scales: v.Vec, lanes: int
) -> tuple[tuple[int, ...], tuple[v.Vec, ...]]:
    """Return the byte offsets of a group's vertices at one corner, and its shares of them."""
    vertices, weights = tables
    a, b, c, d = vertices[entry], vertices[entry + 1], vertices[entry + 2], vertices[entry + 3]
    shares = v.fan_out(v.tile(v.load(weights, entry, _GROUP), lanes) * scales, lanes)
    return (a * lanes, b * lanes, c * lanes, d * lanes), shares
