"""Iterating only where the labels are in doubt.

After an update or two, most pixels are all but certain. Their messages are then constant, and the
others form a smaller CRF that fits in the cache. The last update covers every pixel again, and so
shows whether those that were held still should have been.
"""

import math

import numpy as np

from spcrf.engine.layout import planes, take_pixels
from spcrf.engine.sweep import Field

# Below these, setting up the smaller CRF costs more than it saves.
_MIN_PIXELS = 1 << 14
_MIN_UPDATES = 4
_MAX_SHARE = 0.55
# The margins at which the check nearly always passes on real images, for two common models.
_REACHES, _MARGINS = (7, 13), (6.0, 10.5)


def certainty_margin(reach: float) -> float:
    """Return the log-odds from which a pixel seldom comes back, under messages of this size."""
    return float(np.interp(reach, _REACHES, _MARGINS))


def doubtful_pixels(field: Field, margin: float, updates: int) -> np.ndarray | None:
    """List the pixels within `margin` of another label, if it pays to run `updates` on them."""
    pixels = field.bank.pixels
    if pixels < _MIN_PIXELS or updates < _MIN_UPDATES:
        return None
    doubtful = field.q[:-1, :pixels].max(axis=0) < 1 - math.exp(-margin)
    return np.flatnonzero(doubtful) if np.count_nonzero(doubtful) < _MAX_SHARE * pixels else None


def finish_among(field: Field, pixels: np.ndarray, updates: int) -> np.ndarray:
    """Run the remaining updates, all but the last on `pixels` alone.

    Returns the drift: how far each of the other pixels moved in the last one.
    """
    field.bank.blur()
    bank, vertices = field.bank.among(pixels)
    logits = planes(len(field.logits), len(pixels), zeroed=True)
    bank.slice(logits[:-1])
    logits += take_pixels(field.logits, pixels)

    # Its logits hold today's messages, so its vertices need only the changes from here on.
    small = Field(logits, take_pixels(field.q, pixels), bank, field.tolerance)
    for done in range(updates - 1):
        small.update(receive=done > 0)
    field.bank.absorb(bank, vertices)
    field.update(send=False)
    field.moved[pixels] = 0
    return field.moved[: field.bank.pixels]
