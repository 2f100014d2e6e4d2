"""Iterating only where the labels are in doubt.

After an update or two, most pixels are all but certain. Their messages are then constant, and the
others form a smaller CRF that fits in the cache. The last update covers every pixel again, and so
shows whether those that were held still should have been.
"""

import math
from functools import partial

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import kernel
from spcrf._shared.threads import in_parts, side_by_side
from spcrf._shared.typing import Bools, Floats, Integers
from spcrf.engine import chunks
from spcrf.engine.chunks import load_block, prefetch_ahead
from spcrf.engine.field import Field
from spcrf.engine.filtering import FilterBank
from spcrf.engine.layout import BLOCK, Chunks, Plane, take_pixels
from spcrf.engine.memory import aligned

# Setting up the smaller CRF costs this many updates of all pixels, and as many of its own.
_SETUP_UPDATES = 2.0
_MIN_PIXELS = 1 << 14
_SAMPLE_STEP = 97
# The margins at which the check nearly always passes on real images.
_LEAST_MARGIN, _MARGIN_PER_REACH = 6.0, 0.85
_DOMINANT = 0.75


def certainty_margin(reach: float) -> float:
    """Return the log-odds from which a pixel seldom comes back, under messages of this size."""
    return max(_LEAST_MARGIN, _MARGIN_PER_REACH * reach)


def doubtful_pixels(field: Field, margin: float, updates: int) -> Integers | None:
    """List the pixels within `margin` of another label, if it pays to run `updates` on them."""
    if field.pixels < _MIN_PIXELS or updates <= _SETUP_UPDATES:
        return None
    sample = np.arange(0, field.pixels, _SAMPLE_STEP)
    share = _is_doubtful(chunks.take(field.q, sample), field.rest[sample], margin).mean()
    if _SETUP_UPDATES + share * (_SETUP_UPDATES + updates) >= updates:
        return None
    return np.flatnonzero(_is_doubtful(field.q, field.rest, margin))


def _is_doubtful(q: Chunks, rest: Plane, margin: float) -> Bools:
    doubt = aligned(q.shape[1:2])
    in_parts(partial(_doubt, chunks.width(q), q, doubt), len(doubt) // BLOCK, BLOCK)
    return doubt[: len(rest)] + rest > math.exp(-margin)


def finish_among(field: Field, pixels: Integers, updates: int) -> Floats:
    """Run the remaining updates, all but the last on `pixels` alone.

    Returns the drift: how far each of the other pixels moved in the last one.
    """
    held, logits, lanes = field.q, field.logits, field.bank.lanes
    doubtful = chunks.take(held, pixels, clear=True)
    field.bank.filter(held, logits, base=logits)  # These messages will not change again.

    slowest_first = field.bank.routes[::-1]
    parts = side_by_side(lambda route: route.split(pixels), slowest_first, field.pixels)[::-1]
    within, outward = [part[0] for part in parts], [part[1] for part in parts]
    rest_logits = take_pixels(field.rest_logits, pixels)
    small = Field(chunks.take(logits, pixels), rest_logits, len(pixels), within, doubtful)
    for _ in range(updates - 1):
        small.update()

    field.q, drift = logits, aligned(held.shape[1:2])

    def finish(start: int, stop: int) -> None:
        field.softmax(logits, start, stop)
        _largest_change(chunks.width(held), held, logits, drift, start, stop)

    FilterBank(outward, lanes).filter(small.q, logits, logits, finish)
    drift[pixels] = 0
    return drift[: field.pixels]


@kernel
def _doubt(width: v.Width, q: Chunks, out: Plane, start: int, stop: int) -> None:
    """Add up each pixel's lesser probabilities: one minus the largest would round to zero."""
    lanes = v.constant(width)
    for first in range(start * BLOCK, stop * BLOCK, BLOCK):
        total = v.broadcast(np.float32(0), BLOCK)
        for chunk in range(len(q)):
            prefetch_ahead(q[chunk], first, lanes)
            block = load_block(q[chunk], first, lanes)
            total += v.row_sums(v.select(block < _DOMINANT, block, 0), lanes)
        v.store(out, first, total)


@kernel
def _largest_change(
    width: v.Width, before: Chunks, after: Chunks, out: Plane, start: int, stop: int
) -> None:
    lanes = v.constant(width)
    for first in range(start * BLOCK, stop * BLOCK, BLOCK):
        largest = v.broadcast(np.float32(0), BLOCK)
        for chunk in range(len(before)):
            prefetch_ahead(before[chunk], first, lanes)
            old = load_block(before[chunk], first, lanes)
            change = load_block(after[chunk], first, lanes) - old
            largest = v.maximum(v.row_maxima(v.absolute(change), lanes), largest)
        v.store(out, first, largest)
