"""Splatting a chunk of labels from pixels to lattice vertices, and slicing it back."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Floats, Integers
from spcrf.engine.chunks import load_block, prefetch_ahead
from spcrf.engine.layout import BLOCK, Chunk, Plane
from spcrf.engine.routes import Route

# Several routes make more streams than the CPU follows by itself.
_TABLE_PREFETCH, _SCALE_PREFETCH = 32 * BLOCK, 8 * BLOCK
# Neighbouring pixels add to the same vertex, each waiting for the last. Moving on to the next
# corner after this many gives the CPU other work for the wait.
_GROUP = 4

_ADDRESSES = ("vertices", "weights", "scales", "values")
_RECORD = np.dtype(
    [*((name, np.intp) for name in (*_ADDRESSES, "corners")), ("gain", np.float32)], align=True
)
Records: TypeAlias = np.ndarray  # (routes,) of `_RECORD`


def as_records(routes: Sequence[tuple[Route, Floats]]) -> tuple[Records, Records]:
    """Describe the sources and the targets of routes, each with the memory for its vertices.

    Records hold addresses, so that one compilation serves any number of them. The caller must
    keep the arrays alive.
    """
    sources, targets = np.empty(len(routes), _RECORD), np.empty(len(routes), _RECORD)
    for place, (route, values) in enumerate(routes):
        _describe(*route.source, values, route.gain, sources, place)
        _describe(*route.target, values, route.gain, targets, place)
    return sources, targets


@kernel
def _describe(
    vertices: Integers,
    weights: Floats,
    scales: Plane,
    values: Floats,
    gain: float,
    records: Records,
    place: int,
) -> None:
    """Fill one record. In Python, each address would build an object first."""
    record = records[place]
    record.vertices, record.weights = vertices.ctypes.data, weights.ctypes.data
    record.scales, record.values = scales.ctypes.data, values.ctypes.data
    record.corners, record.gain = vertices.shape[1], gain


@kernel
def splat(width: v.Width, records: Records, chunk: Chunk) -> None:
    """Add a chunk to the vertices of every record."""
    lanes = v.constant(width)
    for first in range(0, len(chunk), BLOCK):
        prefetch_ahead(chunk, first, lanes)
        for record in records:
            vertices, weights, scales, values, entries = _open(record, first)
            for pixel in range(0, BLOCK, _GROUP):
                group = v.load_matrix(chunk, (first + pixel) * lanes, _GROUP, lanes)
                group *= v.repeat(v.load(scales, first + pixel, _GROUP), lanes)
                for entry in entries:
                    shares = v.repeat(v.load(weights, entry + pixel, _GROUP), lanes)
                    v.add_to_rows(values, lanes, vertices, entry + pixel, shares * group)


@kernel
def slice_onto(
    width: v.Width, records: Records, base: Chunk, out: Chunk, start: int, stop: int
) -> None:
    """For some blocks, write the sum of every record's vertices and of `base`, if it has pixels."""
    lanes = v.constant(width)
    for first in range(start * BLOCK, stop * BLOCK, BLOCK):
        block = v.repeat(v.broadcast(np.float32(0), BLOCK), lanes)
        for record in records:
            vertices, weights, scales, values, entries = _open(record, first)
            gains = v.load(scales, first, BLOCK) * record.gain
            for entry in entries:
                shares = v.repeat(v.load(weights, entry, BLOCK) * gains, lanes)
                rows = v.load_rows(values, lanes, vertices, entry, BLOCK)
                block = v.multiply_add(shares, rows, block)
        if len(base):
            prefetch_ahead(base, first, lanes)
            block += load_block(base, first, lanes)
        prefetch_ahead(out, first, lanes)
        v.store(out, first * lanes, block)


@inline
def _open(record: np.record, first: int) -> tuple[v.Pointer | range, ...]:
    """Return a record's memory, and where each corner of a block starts in its tables."""
    vertices, weights = v.pointer(record.vertices, np.int32), v.pointer(record.weights, np.float32)
    scales, values = v.pointer(record.scales, np.float32), v.pointer(record.values, np.float32)
    entries = range(first * record.corners, (first + BLOCK) * record.corners, BLOCK)
    v.prefetch(scales, first + _SCALE_PREFETCH)
    for entry in entries:
        v.prefetch(vertices, entry + _TABLE_PREFETCH)
        v.prefetch(weights, entry + _TABLE_PREFETCH)
    return vertices, weights, scales, values, entries
