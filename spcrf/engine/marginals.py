"""The result of inference, expanded on demand to labels or to all the probabilities."""

from functools import partial

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import kernel
from spcrf._shared.threads import cached_property, in_parts
from spcrf._shared.typing import Bools, Floats, Integers
from spcrf.engine import chunks
from spcrf.engine.chunks import load_block, prefetch_ahead
from spcrf.engine.layout import BLOCK, Chunks, Plane
from spcrf.engine.memory import streamed
from spcrf.engine.unary import Unary


class Marginals:
    """Each pixel's distribution: chunks `q` for the `kept` labels, and a plane for the rest."""

    def __init__(self, unary: Unary, kept: Bools, q: Chunks, rest: Plane) -> None:
        self._unary, self._kept, self._q, self._rest = unary, kept, q, rest

    @cached_property
    def labels(self) -> Integers:
        """The most probable labels, as uint8, or uint16 past 256 classes."""
        unary, q = self._unary, self._q
        ids = chunks.constant_block(np.flatnonzero(self._kept))
        best = streamed(q.shape[1:2])
        in_parts(partial(_best_labels, chunks.width(q), q, ids, best), len(best) // BLOCK, BLOCK)
        labels = best[: unary.pixels].reshape(unary.shape)
        return labels.astype(np.min_scalar_type(unary.classes - 1))

    @cached_property
    def probabilities(self) -> Floats:
        """The (C, *shape) float32 marginals."""
        unary = self._unary
        out = streamed((unary.classes, unary.pixels))
        (labels,) = self._kept.nonzero()
        chunks.unpack(self._q, labels, out)
        if len(labels) < unary.classes:
            unary.share_out(self._rest, self._kept, out)
        return out.reshape(unary.classes, *unary.shape)

    def detach(self) -> None:
        """Make sure that `probabilities` will not read the caller's scores."""
        if not self._kept.all():
            self._unary.detach()


@kernel
def _best_labels(width: v.Width, q: Chunks, ids: Chunks, out: Plane, start: int, stop: int) -> None:
    """Write the id of each pixel's most probable lane. The lowest wins a tie."""
    lanes = v.constant(width)
    for first in range(start * BLOCK, stop * BLOCK, BLOCK):
        prefetch_ahead(q[0], first, lanes)
        top, best = load_block(q[0], first, lanes), load_block(ids[0], 0, lanes)
        for chunk in range(1, len(q)):
            prefetch_ahead(q[chunk], first, lanes)
            values = load_block(q[chunk], first, lanes)
            best = v.select(values > top, load_block(ids[chunk], 0, lanes), best)
            top = v.maximum(values, top)
        is_top = top == v.repeat(v.row_maxima(top, lanes), lanes)
        v.store(out, first, 0 - v.row_maxima(v.select(is_top, 0 - best, -np.inf), lanes))
