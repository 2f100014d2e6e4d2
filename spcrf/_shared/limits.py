"""The largest inputs that spcrf takes. They can be checked from a file's header."""

import math
from collections.abc import Sequence

from spcrf._shared.arrays import size_text
from spcrf._shared.errors import InputError, OpenQuestion

MAX_PIXELS = 2**30
MAX_CLASSES = 4096
PROBABILITY_FLOOR = 1e-5  # Smaller probabilities count as this much.


def check_pixels(shape: Sequence[int]) -> None:
    """Refuse an image or volume that has too many pixels."""
    if math.prod(shape) > MAX_PIXELS:
        raise InputError(
            f"{size_text(shape)} is past the limit of {MAX_PIXELS:,} pixels; cut it into pieces"
        )


def check_classes(classes: int) -> None:
    """Refuse scores that have too many classes."""
    if classes > MAX_CLASSES:
        raise OpenQuestion(
            f"{classes:,} classes are past the limit of {MAX_CLASSES:,}; "
            "keep only those that occur, or check `class_axis=`",
            "class_axis",
        )
