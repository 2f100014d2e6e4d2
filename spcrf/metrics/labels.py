"""What the numbers in a mask mean."""

from collections.abc import Iterable

import numpy as np

from spcrf._shared.arrays import as_array
from spcrf._shared.errors import InputError
from spcrf._shared.nodata import one_band
from spcrf._shared.typing import ImageLike, Integers

UNLABELLED = -1
LARGEST_ID = 65535
TWO_TONES = ({0, 255}, {0, LARGEST_ID}, {-1, 1})


def void_for(classes: int | None) -> int:
    """Return the usual id of unlabelled pixels: 255, unless that is one of the classes."""
    return 255 if classes is None or classes <= 255 else LARGEST_ID


def as_labels(mask: ImageLike) -> Integers:
    """Return a mask as C-ordered integers with one to three axes, or refuse it.

    Every negative id, such as PyTorch's ignore index of -100, becomes `UNLABELLED`, as do the
    masked pixels of a masked array.
    """
    labels = as_array(one_band(mask), "a mask")
    if isinstance(mask, np.ma.MaskedArray) and mask.mask.any():
        labels = np.where(mask.mask, np.int8(UNLABELLED), labels)
    while labels.ndim > 2 and 1 in (labels.shape[0], labels.shape[-1]):
        labels = labels[0] if labels.shape[0] == 1 else labels[..., 0]
    if labels.size == 0 or not 1 <= labels.ndim <= 3:
        raise InputError(f"a mask must be (H, W) or (D, H, W), not {labels.shape}")
    if labels.dtype.kind == "b":
        return np.ascontiguousarray(labels, np.uint8)
    if labels.dtype in (np.uint8, np.uint16):
        return np.ascontiguousarray(labels)
    if labels.dtype.kind == "f" and not np.array_equal(labels, np.rint(labels)):
        raise InputError(
            "a mask holds whole class ids, but this one has fractions or NaN; "
            "resize masks by nearest neighbour, and take the argmax of scores"
        )
    low, high = labels.min(), labels.max()
    if high > LARGEST_ID:
        raise InputError(f"the mask holds {high}, but class ids end at {LARGEST_ID}")
    if low < 0:
        signed = np.min_scalar_type(-max(int(high), 0) - 1)
        return np.maximum(labels, UNLABELLED).astype(signed, order="C")
    return labels.astype(np.min_scalar_type(int(high)), order="C")


def white_of(masks: Iterable[Integers]) -> int | None:
    """Return the higher value if a set of masks spells two classes as one of the `TWO_TONES`.

    Beside black and white there may be unlabelled pixels. Stops at the first mask that shows more.
    """
    seen: set[int] = set()
    for mask in masks:
        low, high = int(mask.min()), int(mask.max())
        between = mask[(low < mask) & (mask < high)]
        seen |= {low, high, *between[:1].tolist()}
        if between.any() or not any(seen - {UNLABELLED} <= tones for tones in TWO_TONES):
            return None
    return max(seen) if seen in TWO_TONES or seen - {UNLABELLED} in (*TWO_TONES, {255}) else None


def from_two_tone(mask: Integers, white: int) -> Integers:
    """Turn the two tones into the classes 0 and 1."""
    return (mask > 0).view(np.uint8) if white == 1 else np.sign(mask).astype(np.int8)
