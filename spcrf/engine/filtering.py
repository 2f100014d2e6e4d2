"""Splat, blur and slice: the three steps of a Gaussian filter on the lattice.

Pixels hold their values as planes, one for each label. Vertices hold theirs in chunks of up to 8
labels, so that one vector carries a vertex's share of a chunk. Values pass from one layout to the
other in `tiles`: for each block of a strip of pixels, a row of `BLOCK` values for each label. A
strip is short enough to stay in the cache, and long enough to read each chunk in long runs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.layout import BLOCK
from spcrf.engine.memory import aligned
from spcrf.engine.routes import Route
from spcrf.jit import inline, kernel

STRIP = 32 * BLOCK
_PREFETCH = 32 * BLOCK  # Several routes make more streams than the CPU follows by itself.

# Kernels get their routes as addresses, so that one compilation serves any number of them.
_ADDRESSES = ("vertices", "weights", "before", "after", "sums", "blurred")
_RECORD = np.dtype(
    [*((name, np.intp) for name in (*_ADDRESSES, "corners", "size")), ("gain", np.float32)],
    align=True,
)


class FilterBank:
    """Filters the same planes along several routes at once, and adds up the results.

    Splatting adds to the vertices and blurring leaves those sums intact, so a caller whose
    values change can splat the changes alone.
    """

    def __init__(self, routes: Sequence[Route], labels: int, pixels: int) -> None:
        self.labels, self.pixels, self.lanes = labels, pixels, chunk_lanes(labels)
        chunks = -(-labels // self.lanes)
        shapes = [(chunks, route.neighbours.shape[2], self.lanes) for route in routes]
        self.tiles = aligned((STRIP // BLOCK, chunks * self.lanes, BLOCK), zeroed=True)
        self.to_send = np.ones((STRIP // BLOCK, chunks), bool)
        self._routes = routes
        self._sums = [aligned(shape, zeroed=True) for shape in shapes]
        self._blurred = [aligned(shape) for shape in shapes]
        self._spare = aligned((max((shape[1] for shape in shapes), default=0), self.lanes))
        self._old_numbers: Sequence[np.ndarray] = ()
        self.records = np.array(list(map(_record, routes, self._sums, self._blurred)), _RECORD)

    def splat(self, values: np.ndarray) -> None:
        _splat_planes(
            self.records, self.lanes, self.tiles, np.ones_like(self.to_send), self.pixels, values
        )

    def blur(self, reverse: bool = False) -> None:
        for route, sums, blurred in zip(self._routes, self._sums, self._blurred, strict=True):
            _blur(route.neighbours, sums, blurred, self._spare, reverse)
            if route.matrix is not None:
                transposed = _padded_transpose(route.matrix, self.tiles.shape[1])
                _mix_labels(blurred, transposed, np.empty_like(transposed[0]))

    def slice(self, values: np.ndarray) -> None:
        _slice_planes(self.records, self.lanes, self.tiles, self.pixels, values)

    def among(self, pixels: np.ndarray) -> "FilterBank":
        """Return a bank for these pixels alone, with nothing splatted but the same to slice."""
        parts = [route.among(pixels) for route in self._routes]
        part = FilterBank([route for route, _ in parts], self.labels, len(pixels))
        part._old_numbers = [numbers for _, numbers in parts]
        for whole, numbers, blurred in zip(
            self._blurred, part._old_numbers, part._blurred, strict=True
        ):
            _take_rows(whole, numbers, blurred)
        return part

    def absorb(self, part: "FilterBank") -> None:
        """Add what was splatted into a bank made by `among`."""
        for whole, numbers, sums in zip(self._sums, part._old_numbers, part._sums, strict=True):
            _add_rows(whole, numbers, sums)


def chunk_lanes(labels: int) -> int:
    """Return how many labels a vertex holds in each chunk."""
    return 1 if labels == 1 else 4 if labels <= 4 else 8


def _record(route: Route, sums: np.ndarray, blurred: np.ndarray) -> tuple[float, ...]:
    arrays = route.vertices, route.weights, route.before, route.after, sums, blurred
    corners = route.vertices.shape[1]
    gain = route.gain / (1 + 2.0 ** (1 - corners))  # The blur's own gain is taken out here.
    return *(array.ctypes.data for array in arrays), corners, sums.shape[1], gain


def _padded_transpose(matrix: np.ndarray, labels: int) -> np.ndarray:
    return np.ascontiguousarray(np.pad(matrix.T, (0, labels - len(matrix))), np.float32)


@inline
def splat_strip(records: Any, lanes: int, tiles: Any, to_send: Any, start: int, stop: int) -> None:
    """Add the tiles' chunks that are marked `to_send` to every route's vertices."""
    if lanes == 1:
        _splat_strip(records, 1, tiles, to_send, start, stop)
    elif lanes == 4:
        _splat_strip(records, 4, tiles, to_send, start, stop)
    else:
        _splat_strip(records, 8, tiles, to_send, start, stop)


@inline
def _splat_strip(records: Any, lanes: int, tiles: Any, to_send: Any, start: int, stop: int) -> None:
    for chunk in range(to_send.shape[1]):
        for number, route in enumerate(records):
            for block, first in enumerate(range(start, stop, BLOCK)):
                if to_send[block, chunk]:
                    rows = tiles[block, chunk * lanes :]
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
def slice_strip(records: Any, lanes: int, tiles: Any, start: int, stop: int) -> None:
    """Fill the tiles with the blurred values of all routes, added up."""
    for chunk in range(tiles.shape[1] // lanes):
        for block, first in enumerate(range(start, stop, BLOCK)):
            if lanes == 1:
                _slice_block(records, 1, tiles[block], chunk, first)
            elif lanes == 4:
                _slice_block(records, 4, tiles[block], chunk, first)
            else:
                _slice_block(records, 8, tiles[block], chunk, first)


@inline
def _slice_block(records: Any, lanes: int, tile: Any, chunk: int, first: int) -> None:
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
    v.store(tile, chunk * lanes * BLOCK, v.transpose(total, BLOCK))


@kernel
def _splat_planes(
    records: Any, lanes: int, tiles: Any, to_send: Any, pixels: int, values: Any
) -> None:
    for start in range(0, pixels, STRIP):
        stop = min(start + STRIP, pixels)
        for label in range(tiles.shape[1]):
            for block, first in enumerate(range(start, stop, BLOCK)):
                row = v.broadcast(np.float32(0), BLOCK)
                if label < len(values):
                    row = v.load(values[label], first, BLOCK)
                v.store(tiles[block, label], 0, row)
        splat_strip(records, lanes, tiles, to_send, start, stop)


@kernel
def _slice_planes(records: Any, lanes: int, tiles: Any, pixels: int, values: Any) -> None:
    for start in range(0, pixels, STRIP):
        stop = min(start + STRIP, pixels)
        slice_strip(records, lanes, tiles, start, stop)
        for label in range(len(values)):
            for block, first in enumerate(range(start, stop, BLOCK)):
                v.store(values[label], first, v.load(tiles[block, label], 0, BLOCK))


@kernel
def _blur(neighbours: Any, sums: Any, blurred: Any, spare: Any, reverse: bool) -> None:
    axes, lanes = len(neighbours), sums.shape[2]
    for chunk in range(len(sums)):
        source = sums[chunk]
        for step in range(axes):
            target = blurred[chunk] if (axes - step) % 2 else spare
            along = neighbours[axes - 1 - step if reverse else step]
            if lanes == 1:
                _blur_axis(along, 1, source, target)
            elif lanes == 4:
                _blur_axis(along, 4, source, target)
            else:
                _blur_axis(along, 8, source, target)
            source = target


@inline
def _blur_axis(neighbours: Any, lanes: int, source: Any, target: Any) -> None:
    size = neighbours.shape[1]
    for first in range(0, size, 4):
        ahead = v.load_rows(source, 0, lanes, neighbours, first, 4)
        behind = v.load_rows(source, 0, lanes, neighbours, size + first, 4)
        own = v.load_matrix(source, first * lanes, 4, lanes)
        v.store(target, first * lanes, v.multiply_add(ahead + behind, 0.5, own))


@kernel
def _mix_labels(values: Any, transposed: Any, mixed: Any) -> None:
    chunks, size, lanes = values.shape
    labels = chunks * lanes
    for vertex in range(size):
        for first in range(0, labels, 4):
            total = v.broadcast(np.float32(0), 4)
            for chunk in range(chunks):
                for lane in range(lanes):
                    row = v.load(transposed, (chunk * lanes + lane) * labels + first, 4)
                    total = v.multiply_add(row, values[chunk, vertex, lane], total)
            v.store(mixed, first, total)
        for first in range(0, labels, 4):
            v.store(
                values,
                (first // lanes * size + vertex) * lanes + first % lanes,
                v.load(mixed, first, 4),
            )


@kernel
def _take_rows(whole: Any, numbers: Any, part: Any) -> None:
    for chunk in range(len(whole)):
        for vertex in range(len(numbers)):
            source, target = whole[chunk, numbers[vertex]], part[chunk, vertex]
            for lane in range(0, len(source), 4):
                v.store(target, lane, v.load(source, lane, 4))


@kernel
def _add_rows(whole: Any, numbers: Any, part: Any) -> None:
    for chunk in range(len(whole)):
        for vertex in range(len(numbers)):
            target, source = whole[chunk, numbers[vertex]], part[chunk, vertex]
            for lane in range(0, len(source), 4):
                v.store(target, lane, v.load(target, lane, 4) + v.load(source, lane, 4))
