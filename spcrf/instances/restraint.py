"""Which of a model's changes to an instance are accepted.

A model takes every mask to be a few pixels off, and so spoils one that is nearly right. The less
of a mask it wants to change, the likelier that is, and the surer it must be of each change.
"""

import math

import numpy as np
from PIL import Image, ImageFilter

from spcrf._shared.arrays import edge_length
from spcrf._shared.typing import Bools, Floats

_LEAST_SURVIVING = 0.1  # of its pixels. With fewer, the model has lost the object.
# All changes count once they are this share of the area, and move the edge by so many pixels.
_WRONG_SHARE, _WRONG_PIXELS = 0.1, 1.5
_MOST_PROOF = 8.0  # in logits
_FREE_EDGE = 1 / 60  # of the box's side, or about half a cell of a 28 x 28 mask


def restrained(given: Bools, refined: Bools, chances: Floats, box_pixels: int) -> Bools:
    """Return the mask that results. `chances` are the model's, for the foreground."""
    area, changed = np.count_nonzero(given), given != refined
    if np.count_nonzero(given & refined) <= _LEAST_SURVIVING * area:
        return given
    edges = edge_length(given)
    wrongness = np.count_nonzero(changed) / max(_WRONG_SHARE * area, _WRONG_PIXELS * edges)
    if not 0 < wrongness < 1:
        return refined
    # The proof that is needed grows from nothing, at the mask's own edge, with the depth.
    blur = ImageFilter.GaussianBlur(_FREE_EDGE * math.sqrt(box_pixels))
    shares = np.asarray(Image.fromarray(given * np.uint8(255)).filter(blur))[changed] / 255
    proof = _MOST_PROOF * (1 - wrongness**2) * (2 * shares - 1)
    accepted = given.copy()
    accepted[changed] = chances[changed] > 1 / (1 + np.exp(proof))
    return accepted
