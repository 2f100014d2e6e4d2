"""One mean-field update in one pass over the pixels: slice, softmax, and splat again."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.filtering import FilterBank, slice_tile, splat_tile
from spcrf.engine.layout import BLOCK
from spcrf.jit import inline, kernel

_PREFETCH = 4 * BLOCK  # The CPU's own prefetcher cannot follow a plane for each of many labels.


@dataclass
class Field:
    """The state of mean field. The bank's vertices always hold the splat of `q`.

    `logits` and `q` have a plane for each kept label, and a last one for the rest, which gets no
    messages. A block of pixels in which nothing would move by more than `tolerance` keeps its old
    `q` and splats nothing, so the error that this saves time with cannot build up.
    """

    logits: np.ndarray
    q: np.ndarray
    bank: FilterBank
    tolerance: float

    def update(self, *, receive: bool = True, send: bool = True) -> float:
        """Set `q` to the softmax of the logits and, if `receive`, the messages from the last `q`.

        Without `send`, no update may follow. Returns the sum of each pixel's largest change.
        """
        bank = self.bank
        if receive:
            bank.blur()
        return _sweep(
            bank.records, bank.lanes, bank.tile, bank.pixels,
            self.logits, self.q, receive, send, self.tolerance,
        )  # fmt: skip


@kernel
def _sweep(
    records: Any,
    lanes: int,
    tile: Any,
    pixels: int,
    logits: Any,
    q: Any,
    receive: bool,
    send: bool,
    tolerance: float,
) -> float:
    labels, stride = len(logits) - 1, logits.shape[1]
    zeros = all_moved = v.broadcast(np.float32(0), BLOCK)
    for first in range(0, pixels, BLOCK):
        if receive:
            slice_tile(records, lanes, tile, first)
        else:
            for label in range(len(tile)):
                v.store(tile, label * BLOCK, zeros)
        rest, scale = _exponentiate(tile, logits, first)

        moved = zeros
        for label in range(labels):
            v.prefetch(q, label * stride + first + _PREFETCH)
            new = v.load(tile, label * BLOCK, BLOCK) * scale
            moved = v.maximum(v.absolute(new - v.load(q, label * stride + first, BLOCK)), moved)
        moved = v.select(v.lane_numbers(BLOCK) < pixels - first, moved, 0)
        all_moved += moved
        v.store(q, labels * stride + first, rest * scale)
        if send and receive and not v.bits(moved > tolerance):
            continue

        for label in range(labels):
            new = v.load(tile, label * BLOCK, BLOCK) * scale
            v.store(tile, label * BLOCK, new - v.load(q, label * stride + first, BLOCK))
            v.store(q, label * stride + first, new)
        if send:
            splat_tile(records, lanes, tile, first)
    return v.total(all_moved)


@inline
def _exponentiate(tile: Any, logits: Any, first: int) -> Any:
    """Turn a tile of messages into softmax numerators. Return the last plane's, and the scale."""
    labels, stride = len(logits) - 1, logits.shape[1]
    rest = top = v.load(logits, labels * stride + first, BLOCK)
    for label in range(labels):
        v.prefetch(logits, label * stride + first + _PREFETCH)
        logit = v.load(tile, label * BLOCK, BLOCK) + v.load(logits, label * stride + first, BLOCK)
        v.store(tile, label * BLOCK, logit)
        top = v.maximum(logit, top)
    rest = total = v.exp(rest - top)
    for label in range(labels):
        numerator = v.exp(v.load(tile, label * BLOCK, BLOCK) - top)
        v.store(tile, label * BLOCK, numerator)
        total += numerator
    return rest, 1 / total
