"""A Gaussian filter on the lattice is a splat, a blur and a slice. This holds their buffers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.blurring import blur, mix_labels
from spcrf.engine.layout import BLOCK
from spcrf.engine.memory import aligned
from spcrf.engine.routes import Route
from spcrf.engine.splatting import ROUTE_RECORD, STRIP, chunk_lanes, slice_planes, splat_planes
from spcrf.jit import kernel


class FilterBank:
    """Filters the same planes along several routes at once, and adds up the results.

    Splatting adds to the vertices and blurring leaves those sums intact, so a caller whose
    values change can splat the changes alone. `lanes` is 1, for a lone plane that is only splatted,
    blurred and sliced, or else what `chunk_lanes` gives.
    """

    def __init__(
        self, routes: Sequence[Route], labels: int, pixels: int, lanes: int | None = None
    ) -> None:
        self.labels, self.pixels, self.lanes = labels, pixels, lanes or chunk_lanes(labels)
        chunks = -(-labels // self.lanes)
        shapes = [(chunks, route.neighbours.shape[2], self.lanes) for route in routes]
        self.strip = aligned((STRIP // BLOCK, chunks * self.lanes, BLOCK), zeroed=True)
        self.to_send = np.ones((STRIP // BLOCK, chunks), bool)
        self._routes = routes
        self._sums = [aligned(shape, zeroed=True) for shape in shapes]
        self._blurred = [aligned(shape) for shape in shapes]
        self._spare = aligned((max((shape[1] for shape in shapes), default=0), self.lanes))
        self.records = np.array(list(map(_record, routes, self._sums, self._blurred)), ROUTE_RECORD)

    def splat(self, values: np.ndarray) -> None:
        splat_planes(
            self.records, self.lanes, self.strip, np.ones_like(self.to_send), self.pixels, values
        )

    def blur(self, reverse: bool = False) -> None:
        for route, sums, blurred in zip(self._routes, self._sums, self._blurred, strict=True):
            blur(route.neighbours, sums, blurred, self._spare, reverse)
            if route.matrix is not None:
                transposed = _padded_transpose(route.matrix, self.strip.shape[1])
                mix_labels(blurred, transposed, np.empty_like(transposed[0]))

    def slice(self, values: np.ndarray) -> None:
        slice_planes(self.records, self.lanes, self.strip, self.pixels, values)

    def among(self, pixels: np.ndarray) -> tuple["FilterBank", list[np.ndarray]]:
        """Return a bank for these pixels alone, with nothing splatted but the same to slice.

        Also returns, for each route, the numbers that its vertices have in this bank.
        """
        parts = [route.among(pixels) for route in self._routes]
        part = FilterBank([route for route, _ in parts], self.labels, len(pixels))
        vertices = [numbers for _, numbers in parts]
        for whole, numbers, blurred in zip(self._blurred, vertices, part._blurred, strict=True):
            _take_rows(whole, numbers, blurred)
        return part, vertices

    def absorb(self, part: "FilterBank", vertices: Sequence[np.ndarray]) -> None:
        """Add what was splatted into a bank made by `among`."""
        for whole, numbers, sums in zip(self._sums, vertices, part._sums, strict=True):
            _add_rows(whole, numbers, sums)


def _record(route: Route, sums: np.ndarray, blurred: np.ndarray) -> tuple[float, ...]:
    arrays = route.vertices, route.weights, route.before, route.after, sums, blurred
    corners = route.vertices.shape[1]
    gain = route.gain / (1 + 2.0 ** (1 - corners))  # The blur's own gain is taken out here.
    return *(array.ctypes.data for array in arrays), corners, sums.shape[1], gain


def _padded_transpose(matrix: np.ndarray, labels: int) -> np.ndarray:
    return np.ascontiguousarray(np.pad(matrix.T, (0, labels - len(matrix))), np.float32)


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
