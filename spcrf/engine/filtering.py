"""A Gaussian filter on the lattice is a splat, a blur and a slice. This runs them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine import chunks
from spcrf.engine.chains import blur
from spcrf.engine.chunks import block_to_rows, rows_to_block
from spcrf.engine.layout import BLOCK
from spcrf.engine.memory import aligned
from spcrf.engine.routes import Route, Terminal
from spcrf.engine.splatting import RECORD, slice_onto, splat
from spcrf.jit import kernel

# Routes share a pass over the pixels while their vertices, together, stay in the cache.
_CACHED_BYTES = 1 << 23


class FilterBank:
    """Filters chunks of one shape along several routes, and adds up the results.

    All passes and chunks take turns in the same memory for vertices, so that it stays cached.
    """

    def __init__(self, routes: Sequence[Route], lanes: int) -> None:
        self.routes, self.lanes = routes, lanes
        groups = _group(routes, _CACHED_BYTES // (4 * lanes))
        vertices = aligned((max(map(_size, groups)), lanes))
        self._passes = [_Pass(group, vertices) for group in groups]

    def filter(self, values: np.ndarray, out: np.ndarray, base: np.ndarray | None = None) -> None:
        """Write the filtered values, plus any `base`, to `out`, which may be either of them."""
        base = out[:, :0] if base is None else base
        *earlier, (last, last_input) = [(each, each.mix(values)) for each in self._passes]
        subtotal = aligned(out.shape[1:]) if earlier else out[0]
        for chunk in range(len(values)):
            so_far = base[chunk]
            for each, mixed in earlier:
                each.run(mixed[chunk], so_far, subtotal)
                so_far = subtotal
            last.run(last_input[chunk], so_far, out[chunk])


def _group(routes: Sequence[Route], most_vertices: int) -> list[list[Route]]:
    groups = [[route] for route in routes if route.matrix is not None]
    plain: list[list[Route]] = []
    for route in sorted((route for route in routes if route.matrix is None), key=lambda r: r.size):
        if not plain or _size([*plain[-1], route]) > most_vertices:
            plain.append([])
        plain[-1].append(route)
    return groups + plain or [[]]


def _size(routes: Sequence[Route]) -> int:
    return sum(route.size for route in routes)


class _Pass:
    """One splat and one slice for several routes, or for a single one that has a matrix."""

    def __init__(self, routes: Sequence[Route], memory: np.ndarray) -> None:
        self._width, self._memory = chunks.width(memory), memory[: _size(routes)]
        self._matrix = routes[0].matrix if routes else None
        self._mixed: np.ndarray | None = None
        parts = []
        for route in routes:
            parts.append((route, memory[: route.size]))
            memory = memory[route.size :]
        self._blurs = [(entries, part) for route, part in parts for entries in route.axes]
        self._sources = np.array([_record(r.source, part, r.gain) for r, part in parts], RECORD)
        self._targets = np.array([_record(r.target, part, r.gain) for r, part in parts], RECORD)

    def mix(self, values: np.ndarray) -> np.ndarray:
        if self._matrix is None:
            return values
        if self._mixed is None:
            self._mixed = aligned(values.shape)
        blocks = aligned((2, len(values) * values.shape[2], BLOCK), zeroed=True)
        _mix(self._width, self._matrix, values, *blocks, self._mixed)
        return self._mixed

    def run(self, chunk: np.ndarray, base: np.ndarray, out: np.ndarray) -> None:
        self._memory.fill(0)
        splat(self._width, self._sources, chunk)
        for entries, vertices in self._blurs:
            blur(self._width, entries, vertices)
        slice_onto(self._width, self._targets, base, out)


def _record(terminal: Terminal, buffer: np.ndarray, gain: float) -> tuple[float, ...]:
    arrays = terminal.vertices, terminal.weights, terminal.scales, buffer
    return *(array.ctypes.data for array in arrays), terminal.vertices.shape[1], gain


@kernel
def _mix(width: Any, matrix: Any, values: Any, rows: Any, mixed_rows: Any, out: Any) -> None:
    """Multiply each pixel's labels by a matrix. The rows are room for a block of each label."""
    lanes = v.constant(width)
    for first in range(0, values.shape[1], BLOCK):
        for chunk in range(len(values)):
            block_to_rows(values[chunk], first, lanes, rows[chunk * lanes :])
        for receiver in range(len(matrix)):
            total = v.broadcast(np.float32(0), BLOCK)
            for label in range(len(matrix)):
                total = v.multiply_add(
                    v.load(rows[label], 0, BLOCK), matrix[receiver, label], total
                )
            v.store(mixed_rows[receiver], 0, total)
        for chunk in range(len(out)):
            rows_to_block(mixed_rows[chunk * lanes :], out[chunk], first, lanes)
