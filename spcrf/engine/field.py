"""The state of mean field, and one update of it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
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
        self._width = chunks.width(logits)
        self.q = streamed(logits.shape) if q is None else q
        if q is None:
            self.normalize(logits)
        else:
            self.rest_plane.fill(0)

    @property
    def rest(self) -> Floats:
        """`rest_plane` without its padding."""
        return self.rest_plane[: self.pixels]

    def update(self) -> None:
        """Set `q` to the softmax of the logits and its own messages."""
        self.bank.filter(self.q, self.q, self.logits, partial(self.softmax, self.q))

    def normalize(self, logits: Chunks) -> None:
        """Set `q` to the softmax of some logits, which it may hold itself."""
        in_parts(partial(self.softmax, logits), logits.shape[1] // BLOCK, BLOCK)

    def softmax(self, logits: Chunks, start: int, stop: int) -> None:
        """Do the same for a run of blocks."""
        _softmax(self._width, logits, self.rest_logits, self.q, self.rest_plane, start, stop)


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
    if len(q) == 1:  # As a constant, it lets the block stay in registers.
        _softmax_blocks(lanes, 1, logits, rest_logits, q, rest, start, stop)
    else:
        _softmax_blocks(lanes, len(q), logits, rest_logits, q, rest, start, stop)


@inline
def _softmax_blocks(
    lanes: int,
    count: int,
    logits: Chunks,
    rest_logits: Plane,
    q: Chunks,
    rest: Plane,
    start: int,
    stop: int,
) -> None:
    for first in range(start * BLOCK, stop * BLOCK, BLOCK):
        highest = load_block(logits[0], first, lanes)
        for chunk in range(1, count):
            highest = v.maximum(load_block(logits[chunk], first, lanes), highest)
        rest_logit = v.load(rest_logits, first, BLOCK)
        shift = v.maximum(v.row_maxima(highest, lanes), rest_logit)

        sums = v.repeat(v.broadcast(np.float32(0), BLOCK), lanes)
        for chunk in range(count):
            prefetch_ahead(logits[chunk], first, lanes)
            prefetch_ahead(q[chunk], first, lanes)
            odds = v.exp(load_block(logits[chunk], first, lanes) - v.repeat(shift, lanes))
            v.store(q[chunk], first * lanes, odds)
            sums += odds
        rest_odds = v.exp(rest_logit - shift)
        scale = 1 / (v.row_sums(sums, lanes) + rest_odds)

        for chunk in range(count):
            odds = load_block(q[chunk], first, lanes)
            v.store(q[chunk], first * lanes, odds * v.repeat(scale, lanes))
        v.store(rest, first, rest_odds * scale)
