"""One mean-field update in one pass over the pixels: slice, softmax, and splat again."""

from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.filtering import slice_tile, splat_tile
from spcrf.engine.layout import BLOCK
from spcrf.jit import inline, kernel

_PREFETCH = 4 * BLOCK  # The CPU's own prefetcher cannot follow a plane for each of many labels.


@kernel
def sweep(
    records: Any, lanes: int, tile: Any, logits: Any, q: Any, blocks: int,
    receive: bool, send: bool, tolerance: float,
) -> None:  # fmt: skip
    """Set `q` to the softmax of `logits`, plus the routes' messages if `receive`.

    With `send`, the change in `q` is splatted for the next update. A block in which nothing moves
    by more than `tolerance` keeps its old `q` and sends nothing, so that errors cannot build up.
    The last plane stands for all dropped labels; it has no messages.
    """
    labels, stride = len(logits) - 1, logits.shape[1]
    for block in range(blocks):
        first = block * BLOCK
        if receive:
            slice_tile(records, lanes, tile, block)
        else:
            for label in range(len(tile)):
                v.store(tile, label * BLOCK, v.broadcast(np.float32(0), BLOCK))
        rest, scale = _exponentiate(tile, logits, first)

        moved = v.broadcast(np.float32(0), BLOCK)
        for label in range(labels):
            v.prefetch(q, label * stride + first + _PREFETCH)
            old = v.load(q, label * stride + first, BLOCK)
            moved = v.maximum(v.absolute(v.load(tile, label * BLOCK, BLOCK) * scale - old), moved)
        if send and not v.bits(moved > tolerance):
            continue

        v.store(q, labels * stride + first, rest * scale)
        for label in range(labels):
            new = v.load(tile, label * BLOCK, BLOCK) * scale
            v.store(tile, label * BLOCK, new - v.load(q, label * stride + first, BLOCK))
            v.store(q, label * stride + first, new)
        if send:
            splat_tile(records, lanes, tile, block)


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


@kernel
def best_labels(q: Any, ids: Any, out: Any) -> None:
    """Write the id of each pixel's most probable plane. The first wins a tie."""
    for first in range(0, len(out), BLOCK):
        top, best = v.load(q, first, BLOCK), v.broadcast(ids[0], BLOCK)
        for label in range(1, len(ids)):
            value = v.load(q, label * q.shape[1] + first, BLOCK)
            best = v.select(value > top, ids[label], best)
            top = v.maximum(value, top)
        v.store(out, first, best)
