"""Splatting a chunk of labels from pixels to lattice vertices, and slicing it back."""

from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.chunks import load_block, prefetch_ahead
from spcrf.engine.layout import BLOCK
from spcrf.jit import inline, kernel

_PREFETCH = 32 * BLOCK  # Several routes make more streams than the CPU follows by itself.

# Kernels get their routes as addresses, so that one compilation serves any number of them.
RECORD = np.dtype(
    [
        *((name, np.intp) for name in ("vertices", "weights", "scales", "values", "corners")),
        ("gain", np.float32),
    ],
    align=True,
)


@kernel
def splat(width: Any, records: Any, chunk: Any) -> None:
    """Add a chunk to the vertices of every record."""
    lanes = v.constant(width)
    for first in range(0, len(chunk), BLOCK):
        prefetch_ahead(chunk, first, lanes)
        block = load_block(chunk, first, lanes)
        for record in records:
            vertices = v.pointer(record.vertices, np.int32)
            values = v.pointer(record.values, np.float32)
            scales = _scales(record, first)
            for entry in range(first * record.corners, (first + BLOCK) * record.corners, BLOCK):
                shares = v.repeat(_weights(record, entry) * scales, lanes)
                v.add_to_rows(values, lanes, vertices, entry, shares * block)


@kernel
def slice_onto(width: Any, records: Any, base: Any, out: Any) -> None:
    """Write the sum of every record's vertices and of `base`, a chunk that may have no pixels."""
    lanes = v.constant(width)
    for first in range(0, len(out), BLOCK):
        block = v.repeat(v.broadcast(np.float32(0), BLOCK), lanes)
        for record in records:
            vertices = v.pointer(record.vertices, np.int32)
            values = v.pointer(record.values, np.float32)
            scales = _scales(record, first)
            for entry in range(first * record.corners, (first + BLOCK) * record.corners, BLOCK):
                shares = v.repeat(_weights(record, entry) * scales, lanes)
                rows = v.load_rows(values, lanes, vertices, entry, BLOCK)
                block = v.multiply_add(shares, rows, block)
        if len(base):
            prefetch_ahead(base, first, lanes)
            block += load_block(base, first, lanes)
        prefetch_ahead(out, first, lanes)
        v.store(out, first * lanes, block)


@inline
def _scales(record: Any, first: int) -> Any:
    scales = v.pointer(record.scales, np.float32)
    v.prefetch(scales, first + _PREFETCH // 4)
    return v.load(scales, first, BLOCK) * record.gain


@inline
def _weights(record: Any, entry: int) -> Any:
    weights = v.pointer(record.weights, np.float32)
    v.prefetch(v.pointer(record.vertices, np.int32), entry + _PREFETCH)
    v.prefetch(weights, entry + _PREFETCH)
    return v.load(weights, entry, BLOCK)
