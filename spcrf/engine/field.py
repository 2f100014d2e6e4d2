"""The state of mean field, and one update of it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import kernel
from spcrf._shared.threads import in_parts
from spcrf._shared.typing import Floats
from spcrf.engine import chunks
from spcrf.engine.chunks import load_block, prefetch_ahead
from spcrf.engine.filtering import FilterBank
from spcrf.engine.layout import BLOCK, Chunks, Plane, plane
from spcrf.engine.memory import streamed
from spcrf.engine.routes import Route


class Field:
    """Chunks of logits for the kept labels, and a plane for the rest, which gets no messages.

    `q` holds the kept labels' probabilities: by default, the softmax of the logits. `rest_plane`
    holds that of the rest, after the last softmax.
    """

    def __init__(
        self,
        logits: Chunks,
        rest_logits: Plane,
        pixels: int,
        routes: Sequence[Route],
        q: Chunks | None = None,
    ) -> None:
        self.logits, self.rest_logits, self.pixels = logits, rest_logits, pixels
        self.bank = FilterBank(routes, logits.shape[2])
        self.rest_plane = plane(pixels)
        if q is None:
            q = streamed(logits.shape)
            self._softmax(logits, q)
        else:
            self.rest_plane.fill(0)
        self.q = q

    @property
    def rest(self) -> Floats:
        """`rest_plane` without its padding."""
        return self.rest_plane[: self.pixels]

    def update(self) -> None:
        """Set `q` to the softmax of the logits and its own messages."""
        self.bank.filter(self.q, self.q, base=self.logits)
        self.normalize(self.q)

    def normalize(self, logits: Chunks) -> None:
        """Turn chunks of logits, in place, into the new `q`."""
        self.q = logits
        self._softmax(logits, logits)

    def _softmax(self, logits: Chunks, q: Chunks) -> None:
        softmax = partial(_softmax, chunks.width(q), logits, self.rest_logits, q, self.rest_plane)
        in_parts(softmax, q.shape[1] // BLOCK, BLOCK)


@kernel
def _softmax(
    width: v.Width,
    logits: Chunks,
    rest_logits: Plane,
    q: Chunks,
    rest: Plane,
    start: int,
    stop: int,
) -> None:
    lanes = v.constant(width)
    for first in range(start * BLOCK, stop * BLOCK, BLOCK):
        highest = load_block(logits[0], first, lanes)
        for chunk in range(1, len(q)):
            highest = v.maximum(load_block(logits[chunk], first, lanes), highest)
        rest_logit = v.load(rest_logits, first, BLOCK)
        shift = v.maximum(v.row_maxima(highest, lanes), rest_logit)

        sums = v.repeat(v.broadcast(np.float32(0), BLOCK), lanes)
        for chunk in range(len(q)):
            prefetch_ahead(logits[chunk], first, lanes)
            prefetch_ahead(q[chunk], first, lanes)
            odds = v.exp(load_block(logits[chunk], first, lanes) - v.repeat(shift, lanes))
            v.store(q[chunk], first * lanes, odds)
            sums += odds
        rest_odds = v.exp(rest_logit - shift)
        scale = 1 / (v.row_sums(sums, lanes) + rest_odds)

        for chunk in range(len(q)):
            odds = load_block(q[chunk], first, lanes)
            v.store(q[chunk], first * lanes, odds * v.repeat(scale, lanes))
        v.store(rest, first, rest_odds * scale)
