"""A Gaussian filter on the lattice is a splat, a blur and a slice. This runs them."""

from collections.abc import Callable, Sequence

from spcrf._compile import vectors as v
from spcrf._shared.threads import in_parts, share, side_by_side
from spcrf.engine.layout import BLOCK, Chunk, Chunks
from spcrf.engine.memory import streamed
from spcrf.engine.mixing import mix
from spcrf.engine.routes import Route
from spcrf.engine.splatting import Records, as_records, slice_onto, spread

# Routes share a pass over the pixels while their vertices, together, stay in the cache. Threads
# take one route each, so they need more in a pass.
_CACHED_BYTES, _THREADED_BYTES = 1 << 23, 1 << 26
_SLICE_COST = 4  # In simple passes over a pixel: what tells whether a thread is worth waking.

Finish = Callable[[int, int], object]


class FilterBank:
    """Filters chunks of one shape along several routes, and adds up the results.

    All passes and chunks take turns in the same memory for vertices, so that it stays cached.
    The routes are added in one order however they share passes, so threads change no result.
    """

    def __init__(self, routes: Sequence[Route], lanes: int) -> None:
        self.routes, self.lanes, self._width = routes, lanes, v.width(lanes)
        most_bytes = _CACHED_BYTES if share() == 1 else _THREADED_BYTES
        groups, size = _group(routes, most_bytes // (4 * lanes))
        self._memory = streamed((size, lanes))
        self._passes = [
            (as_records(group, self._memory), group[0].matrix if group else None)
            for group in groups
        ]

    def filter(
        self, values: Chunks, out: Chunks, base: Chunks | None = None, finish: Finish | None = None
    ) -> None:
        """Write the filtered values, plus any `base`, to `out`, which may be either of them.

        ``finish(start, stop)`` is called on each run of blocks by the thread that completed it.
        """
        base = out[:, :0] if base is None else base
        *earlier, (last, last_values) = [
            (records, values if matrix is None else mix(matrix, values))
            for records, matrix in self._passes
        ]
        # Only the last pass may overwrite the values.
        subtotal = streamed(out.shape[1:]) if earlier else out
        for chunk in range(len(values)):
            so_far = base[chunk]
            for records, mixed in earlier:
                self._run(records, mixed[chunk], so_far, subtotal, None)
                so_far = subtotal
            then = finish if chunk == len(values) - 1 else None
            self._run(last, last_values[chunk], so_far, out[chunk], then)

    def _run(
        self, records: Records, chunk: Chunk, base: Chunk, out: Chunk, finish: Finish | None
    ) -> None:
        # A vertex must add up its pixels in order, so each route stays on one thread.
        if share(len(chunk) + len(self._memory)) == 1:
            spread(self._width, records, chunk)
        else:
            slowest_first = list(records[::-1, None])
            side_by_side(lambda route: spread(self._width, route, chunk), slowest_first)

        def complete(start: int, stop: int) -> None:
            slice_onto(self._width, records, base, out, start, stop)
            if finish:
                finish(start, stop)

        in_parts(complete, len(out) // BLOCK, BLOCK * _SLICE_COST)


def _group(routes: Sequence[Route], most_vertices: int) -> tuple[list[list[Route]], int]:
    """Divide routes among one pass or more, and count the vertices of the largest.

    A route with a matrix has a pass to itself.
    """
    groups: list[list[Route]] = [[]]
    size = largest = 0
    for route in sorted(routes, key=lambda r: (r.matrix is not None, len(r.axes), r.size)):
        if size and (size + route.size > most_vertices or route.matrix is not None):
            groups.append([])
            size = 0
        groups[-1].append(route)
        size += route.size
        largest = max(largest, size)
    return groups, largest
