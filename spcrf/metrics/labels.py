"""What the numbers in a mask mean."""

from collections.abc import Iterable, Mapping

import numpy as np

from spcrf._shared.arrays import as_array
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import ImageLike

UNLABELLED = -1
LARGEST_ID = 65535
TWO_TONES = ({0, 255}, {-1, 1})


def void_for(classes: int | None) -> int:
    """Return the usual id of unlabelled pixels: 255, unless that is one of the classes."""
    return 255 if classes is None or classes <= 255 else LARGEST_ID


def as_labels(mask: ImageLike) -> np.ndarray:
    """Return a mask as C-ordered integers with one to three axes, or refuse it.

    Every negative id, such as PyTorch's ignore index of -100, becomes `UNLABELLED`.
    """
    labels = as_array(mask, "a mask")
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


def is_two_tone(masks: Iterable[np.ndarray]) -> bool:
    """Tell whether a set of masks spells two classes as 0 and 255, or as -1 and +1.

    Stops at the first mask that shows otherwise.
    """
    seen: set[int] = set()
    for mask in masks:
        low, high = int(mask.min()), int(mask.max())
        seen |= {low, high}
        if not any(seen <= tones for tones in TWO_TONES) or ((low < mask) & (mask < high)).any():
            return False
    return seen in (*TWO_TONES, {255})


def from_two_tone(mask: np.ndarray) -> np.ndarray:
    """Turn the two tones into the classes 0 and 1."""
    return (mask > 0).view(np.uint8)


class LabelMap:
    """Translate the truth's ids into classes. The void id may be left out; no other may."""

    _MISSING = -2

    def __init__(self, pairs: Mapping[int, int], void: int | None) -> None:
        old = np.fromiter(pairs.keys(), np.int64)
        new = np.fromiter(pairs.values(), np.int64)
        if max(old.max(initial=0), new.max(initial=0)) > LARGEST_ID:
            raise InputError(f"`label_map=` goes beyond the largest class id, {LARGEST_ID}")
        self._table = np.full(LARGEST_ID + 2, self._MISSING, np.int32)
        self._table[UNLABELLED] = UNLABELLED
        if void is not None:
            self._table[max(void, UNLABELLED)] = UNLABELLED
        self._table[old[old >= 0]] = np.maximum(new[old >= 0], UNLABELLED)

    def __call__(self, labels: np.ndarray) -> np.ndarray:
        mapped = self._table.take(labels)
        if mapped.min() == self._MISSING:
            raise OpenQuestion(
                f"the truth holds the id {labels[mapped == self._MISSING].min()}, which "
                "`label_map=` does not list; map it to a class or to void",
                "label_map",
            )
        return mapped
