"""A Gaussian filter on the lattice is a splat, a blur and a slice. This runs them."""

from collections.abc import Sequence
from functools import partial

from spcrf._shared.threads import in_parts, share, side_by_side
from spcrf._shared.typing import Floats
from spcrf.engine import chunks
from spcrf.engine.chains import blur
from spcrf.engine.layout import BLOCK, Chunk, Chunks
from spcrf.engine.memory import aligned
from spcrf.engine.mixing import mix
from spcrf.engine.routes import Route
from spcrf.engine.splatting import as_records, slice_onto, splat

# Routes share a pass over the pixels while their vertices, together, stay in the cache.
_CACHED_BYTES = 1 << 23


class FilterBank:
    """Filters chunks of one shape along several routes, and adds up the results.

    All passes and chunks take turns in the same memory for vertices, so that it stays cached.
    """

    def __init__(self, routes: Sequence[Route], lanes: int) -> None:
        self.routes, self.lanes = routes, lanes
        groups = _group(routes, _CACHED_BYTES // (4 * lanes))
        memory = aligned((max(map(_size, groups)), lanes))
        self._passes = [_Pass(group, memory) for group in groups]

    def filter(self, values: Chunks, out: Chunks, base: Chunks | None = None) -> None:
        """Write the filtered values, plus any `base`, to `out`, which may be either of them."""
        base = out[:, :0] if base is None else base
        inputs = [each.input_for(values) for each in self._passes]
        # Only the last pass may overwrite the values.
        subtotal = aligned(out.shape[1:]) if len(inputs) > 1 else out[0]
        for chunk in range(len(values)):
            so_far = base[chunk]
            for each, mixed in zip(self._passes, inputs, strict=True):
                total = out[chunk] if each is self._passes[-1] else subtotal
                each.run(mixed[chunk], so_far, total)
                so_far = total


def _group(routes: Sequence[Route], most_vertices: int) -> list[list[Route]]:
    """Divide routes among passes, of which there is at least one."""
    shared: list[list[Route]] = []
    for route in sorted((r for r in routes if r.matrix is None), key=lambda r: r.size):
        if not shared or _size(shared[-1]) + route.size > most_vertices:
            shared.append([])
        shared[-1].append(route)
    return [*shared, *([route] for route in routes if route.matrix is not None)] or [[]]


def _size(routes: Sequence[Route]) -> int:
    return sum(route.size for route in routes)


class _Pass:
    """One splat and one slice for several routes, or for a single one that has a matrix."""

    def __init__(self, routes: Sequence[Route], memory: Floats) -> None:
        self._width, self._size = chunks.width(memory), _size(routes)
        self._matrix = routes[0].matrix if routes else None
        self._mixed: Chunks | None = None
        self._vertices = []
        for route in routes:
            self._vertices.append((route, memory[: route.size]))
            memory = memory[route.size :]
        self._sources, self._targets = as_records(self._vertices)

    def input_for(self, values: Chunks) -> Chunks:
        if self._matrix is None:
            return values
        if self._mixed is None:
            self._mixed = aligned(values.shape)
        return mix(self._matrix, values, self._mixed)

    def run(self, chunk: Chunk, base: Chunk, out: Chunk) -> None:
        # A vertex must add up its pixels in order, so each route stays on one thread.
        if share(len(chunk) + self._size) == 1:
            self._splat_and_blur(chunk, slice(None))
        else:
            largest_first = [slice(n, n + 1) for n in reversed(range(len(self._vertices)))]
            side_by_side(partial(self._splat_and_blur, chunk), largest_first)
        sliced = partial(slice_onto, self._width, self._targets, base, out)
        in_parts(sliced, len(out) // BLOCK, BLOCK)

    def _splat_and_blur(self, chunk: Chunk, routes: slice) -> None:
        for _, vertices in self._vertices[routes]:
            vertices.fill(0)
        splat(self._width, self._sources[routes], chunk)
        for route, vertices in self._vertices[routes]:
            for entries in route.axes:
                blur(self._width, entries, vertices)
