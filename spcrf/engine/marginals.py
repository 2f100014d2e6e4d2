"""The result of inference, expanded on demand to labels or to all the probabilities."""

import functools
from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.layout import BLOCK, whole_blocks
from spcrf.engine.memory import aligned
from spcrf.engine.unary import Unary
from spcrf.jit import kernel


class Marginals:
    """Each pixel's distribution over the labels."""

    def __init__(self, unary: Unary, kept: np.ndarray, q: np.ndarray) -> None:
        self._unary, self._kept, self._q = unary, kept, q

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """The most probable labels, as uint8, or uint16 past 256 classes."""
        unary = self._unary
        best = np.empty(whole_blocks(unary.pixels), np.int32)
        _best_labels(self._q, np.flatnonzero(self._kept).astype(np.int32), best)
        return (
            best[: unary.pixels].astype(np.min_scalar_type(unary.classes - 1)).reshape(unary.shape)
        )

    @functools.cached_property
    def probabilities(self) -> np.ndarray:
        """The (C, *shape) float32 marginals."""
        unary, q = self._unary, self._q[:, : self._unary.pixels]
        out = aligned((unary.classes, unary.pixels))
        out[self._kept] = q[:-1]
        if not self._kept.all():
            unary.share_out(self._q[-1], self._kept, out)
        return out.reshape(unary.classes, *unary.shape)


@kernel
def _best_labels(q: Any, ids: Any, out: Any) -> None:
    """Write the id of each pixel's most probable plane. The first wins a tie."""
    for first in range(0, len(out), BLOCK):
        top, best = v.load(q, first, BLOCK), v.broadcast(ids[0], BLOCK)
        for label in range(1, len(ids)):
            value = v.load(q, label * q.shape[1] + first, BLOCK)
            best = v.select(value > top, ids[label], best)
            top = v.maximum(value, top)
        v.store(out, first, best)
