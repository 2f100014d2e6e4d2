"""One mean-field update in one pass over the pixels: slice, softmax, and splat again."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.filtering import FilterBank
from spcrf.engine.layout import BLOCK, planes
from spcrf.engine.splatting import STRIP, slice_strip, splat_strip
from spcrf.jit import inline, kernel

_PREFETCH = 4 * BLOCK  # The CPU's own prefetcher cannot follow a plane for each of many labels.
# Where q (1 - q) is larger, the least change can grow, as it does between sparse scribbles.
_UNSTABLE = 0.02


@dataclass
class Field:
    """The state of mean field. The bank's vertices always hold the splat of `q`.

    `logits` and `q` have a plane for each kept label, and a last one for the rest, which gets no
    messages. A block of pixels in which nothing would move by more than `tolerance`, relative to
    each pixel's top probability, keeps its old `q` and splats nothing, so errors cannot build up.
    """

    logits: np.ndarray
    q: np.ndarray
    bank: FilterBank
    tolerance: float
    moved: np.ndarray = field(init=False)  # Each pixel's largest change in the last update.

    def __post_init__(self) -> None:
        self.moved = planes(1, self.bank.pixels)[0]

    def update(self, *, receive: bool = True, send: bool = True) -> None:
        """Set `q` to the softmax of the logits and, if `receive`, the messages from the last `q`.

        Without `send`, no update may follow.
        """
        bank = self.bank
        if receive:
            bank.blur()
        _sweep(
            bank.records, bank.lanes, bank.strip, bank.to_send, bank.pixels,
            self.logits, self.q, self.moved, receive, send, np.float32(self.tolerance),
        )  # fmt: skip


@kernel
def _sweep(
    records: Any,
    lanes: int,
    strip: Any,
    to_send: Any,
    pixels: int,
    logits: Any,
    q: Any,
    moved: Any,
    receive: bool,
    send: bool,
    tolerance: float,
) -> None:
    labels = len(logits) - 1
    zeros = v.broadcast(np.float32(0), BLOCK)
    threshold = tolerance if send and receive else np.float32(-1)
    for start in range(0, pixels, STRIP):
        stop = min(start + STRIP, pixels)
        if receive:
            slice_strip(records, lanes, strip, start, stop)
        else:
            for at in range(0, strip.size, BLOCK):
                v.store(strip, at, zeros)
        for block, first in enumerate(range(start, stop, BLOCK)):
            rows, block_moved = strip[block], zeros
            rest, scale = _exponentiate(rows, logits, first)
            v.store(q[labels], first, rest * scale)
            for chunk in range(to_send.shape[1]):
                members = range(chunk * lanes, min((chunk + 1) * lanes, labels))
                change, undecided = _largest_change(rows, scale, q, members, first)
                block_moved = v.maximum(change, block_moved)
                to_send[block, chunk] = undecided or v.bits(change > scale * threshold) != 0
                if to_send[block, chunk]:
                    _keep_change(rows, scale, q, members, first)
            v.store(moved, first, block_moved)
        if send:
            splat_strip(records, lanes, strip, to_send, start, stop)


@inline
def _largest_change(rows: Any, scale: Any, q: Any, labels: Any, first: int) -> Any:
    """Return each pixel's largest change in `q`, and whether any of these labels is undecided."""
    moved = doubt = v.broadcast(np.float32(0), BLOCK)
    for label in labels:
        at = label * q.shape[1] + first
        v.prefetch(q, at + _PREFETCH)
        new = v.load(rows, label * BLOCK, BLOCK) * scale
        moved = v.maximum(v.absolute(new - v.load(q, at, BLOCK)), moved)
        doubt = v.maximum(new * (1 - new), doubt)
    return moved, v.bits(doubt > _UNSTABLE) != 0


@inline
def _keep_change(rows: Any, scale: Any, q: Any, labels: Any, first: int) -> None:
    """Update `q`, and leave the change in `rows`."""
    for label in labels:
        at = label * q.shape[1] + first
        new = v.load(rows, label * BLOCK, BLOCK) * scale
        v.store(rows, label * BLOCK, new - v.load(q, at, BLOCK))
        v.store(q, at, new)


@inline
def _exponentiate(rows: Any, logits: Any, first: int) -> Any:
    """Turn rows of messages into softmax numerators. Return the last plane's, and the scale."""
    labels, stride = len(logits) - 1, logits.shape[1]
    rest = top = v.load(logits, labels * stride + first, BLOCK)
    for label in range(labels):
        v.prefetch(logits, label * stride + first + _PREFETCH)
        logit = v.load(rows, label * BLOCK, BLOCK) + v.load(logits, label * stride + first, BLOCK)
        v.store(rows, label * BLOCK, logit)
        top = v.maximum(logit, top)
    rest = total = v.exp(rest - top)
    for label in range(labels):
        numerator = v.exp(v.load(rows, label * BLOCK, BLOCK) - top)
        v.store(rows, label * BLOCK, numerator)
        total += numerator
    return rest, 1 / total
