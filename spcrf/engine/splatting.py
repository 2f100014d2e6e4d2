"""Splatting values from pixels to lattice vertices, and slicing them back.

Pixels hold their values as planes, one for each label. Vertices hold theirs in chunks of up to 8
labels, so that one vector carries a vertex's share of a chunk. Values pass from one layout to the
other in a `strip`: for each of a few blocks of pixels, a row of `BLOCK` values for each label. A
strip is short enough to stay in the cache, and long enough to read each chunk in long runs.
"""

from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.layout import BLOCK
from spcrf.jit import inline, kernel

STRIP = 32 * BLOCK
_PREFETCH = 32 * BLOCK  # Several routes make more streams than the CPU follows by itself.

# Kernels get their routes as addresses, so that one compilation serves any number of them.
_ADDRESSES = ("vertices", "weights", "before", "after", "sums", "blurred")
ROUTE_RECORD = np.dtype(
    [*((name, np.intp) for name in (*_ADDRESSES, "corners", "size")), ("gain", np.float32)],
    align=True,
)


def chunk_lanes(labels: int) -> int:
    """Return how many labels a vertex holds in each chunk."""
    return 4 if labels <= 4 else 8


@inline
def splat_strip(records: Any, lanes: int, strip: Any, to_send: Any, start: int, stop: int) -> None:
    """Add the strip's chunks that are marked `to_send` to every route's vertices."""
    if lanes == 1:
        _splat_strip(records, 1, strip, to_send, start, stop)
    elif lanes == 4:
        _splat_strip(records, 4, strip, to_send, start, stop)
    else:
        _splat_strip(records, 8, strip, to_send, start, stop)


@inline
def _splat_strip(records: Any, lanes: int, strip: Any, to_send: Any, start: int, stop: int) -> None:
    for chunk in range(to_send.shape[1]):
        for number, route in enumerate(records):
            for block, first in enumerate(range(start, stop, BLOCK)):
                if to_send[block, chunk]:
                    rows = strip[block, chunk * lanes :]
                    if number == 0:
                        v.store(rows, 0, v.transpose(v.load_matrix(rows, 0, lanes, BLOCK), lanes))
                    _splat_block(route, lanes, rows, chunk, first)


@inline
def _splat_block(route: Any, lanes: int, rows: Any, chunk: int, first: int) -> None:
    """Add a block's values, a row of `lanes` for each pixel, to one chunk of a route's vertices."""
    vertices = v.pointer(route.vertices, np.int32)
    weights = v.pointer(route.weights, np.float32)
    before = v.pointer(route.before, np.float32)
    sums = v.pointer(route.sums, np.float32)
    corners, first_vertex = route.corners, chunk * route.size
    for entry in range(first * corners, (first + BLOCK) * corners, BLOCK):
        v.prefetch(vertices, entry + _PREFETCH)
        v.prefetch(weights, entry + _PREFETCH)
    for pixel in range(BLOCK):
        value = v.load(rows, pixel * lanes, lanes) * before[first + pixel]
        for corner in range(corners):
            entry = first * corners + corner * BLOCK + pixel
            at = (first_vertex + vertices[entry]) * lanes
            v.store(sums, at, v.multiply_add(value, weights[entry], v.load(sums, at, lanes)))


@inline
def slice_strip(records: Any, lanes: int, strip: Any, start: int, stop: int) -> None:
    """Fill the strip with the blurred values of all routes, added up."""
    for chunk in range(strip.shape[1] // lanes):
        for block, first in enumerate(range(start, stop, BLOCK)):
            if lanes == 1:
                _slice_block(records, 1, strip[block], chunk, first)
            elif lanes == 4:
                _slice_block(records, 4, strip[block], chunk, first)
            else:
                _slice_block(records, 8, strip[block], chunk, first)


@inline
def _slice_block(records: Any, lanes: int, rows: Any, chunk: int, first: int) -> None:
    total = v.repeat(v.broadcast(np.float32(0), BLOCK), lanes)
    for route in records:
        vertices = v.pointer(route.vertices, np.int32)
        weights = v.pointer(route.weights, np.float32)
        blurred = v.pointer(route.blurred, np.float32)
        after = v.load(v.pointer(route.after, np.float32), first, BLOCK) * route.gain
        for corner in range(route.corners):
            entry = first * route.corners + corner * BLOCK
            v.prefetch(vertices, entry + _PREFETCH)
            v.prefetch(weights, entry + _PREFETCH)
            shares = v.repeat(v.load(weights, entry, BLOCK) * after, lanes)
            values = v.load_rows(blurred, chunk * route.size * lanes, lanes, vertices, entry, BLOCK)
            total = v.multiply_add(shares, values, total)
    v.store(rows, chunk * lanes * BLOCK, v.transpose(total, BLOCK))


@kernel
def splat_planes(
    records: Any, lanes: int, strip: Any, to_send: Any, pixels: int, values: Any
) -> None:
    for start in range(0, pixels, STRIP):
        stop = min(start + STRIP, pixels)
        for label in range(strip.shape[1]):
            for block, first in enumerate(range(start, stop, BLOCK)):
                row = v.broadcast(np.float32(0), BLOCK)
                if label < len(values):
                    row = v.load(values[label], first, BLOCK)
                v.store(strip[block, label], 0, row)
        splat_strip(records, lanes, strip, to_send, start, stop)


@kernel
def slice_planes(records: Any, lanes: int, strip: Any, pixels: int, values: Any) -> None:
    for start in range(0, pixels, STRIP):
        stop = min(start + STRIP, pixels)
        slice_strip(records, lanes, strip, start, stop)
        for label in range(len(values)):
            for block, first in enumerate(range(start, stop, BLOCK)):
                v.store(values[label], first, v.load(strip[block, label], 0, BLOCK))
