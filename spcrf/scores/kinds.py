"""Telling probabilities from logits, and checking that every value keeps to its kind."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from spcrf._shared.arrays import slabs
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.nodata import is_nodata
from spcrf._shared.typing import Floats
from spcrf.scores.axes import ClassesFirst

_SAMPLE_ELEMENTS = 2**16
_SCAN_ELEMENTS = 2**23
# Allows for float16 and bfloat16, and for the overshoot of bicubic resizing.
_RANGE_SLACK = 0.05
_SUM_SLACK = 0.02
_TOTALS = (1, 100, 255, 65535)  # What stored probabilities sum to.
_MOST_ROUNDING = 40
_LARGEST_LOGIT = 50  # One channel that passes this and is never negative may be a grey picture.


def scan(scores: ClassesFirst) -> Iterator[tuple[int, np.ndarray]]:
    """Yield all the scores in bounded memory: a first row's number, and some rows from it on."""
    others = [slice(None)] * (len(scores.shape) - 2)
    for rows in slabs(scores.shape[1], math.prod(scores.shape) // scores.shape[1], _SCAN_ELEMENTS):
        yield rows.start, scores.read((rows, *others))


def sample(scores: ClassesFirst) -> Floats:
    """Return the (C, n) float32 scores of evenly spread pixels, without NaN and fill values."""
    size = scores.shape[1:]
    step = math.ceil((math.prod(scores.shape) / _SAMPLE_ELEMENTS) ** (1 / len(size)))
    spread = scores.read(tuple(slice(min(step, side) // 2, side, step) for side in size))
    # Where little of a scene has data, the spread can miss all of it.
    for values in itertools.chain([spread], (rows for _, rows in scan(scores))):
        values = values.reshape(len(values), -1)
        usable = np.isfinite(values).all(axis=0) & ~is_nodata(values).all(axis=0)
        if usable.any():
            return values[:, usable].astype(np.float32)
    if np.isfinite(values).all():
        raise not_finite(scores)
    # A tile beyond the survey's edge is all NaN. Reading fails later, if the image has data there.
    return np.full((scores.shape[0], 1), 1 / scores.shape[0], np.float32)


def guess_kind(values: Floats, dtype: np.dtype, usual: str | None = None) -> str:
    """Return the kind of a (C, n) `sample`. Where it leaves doubt, take the batch's `usual` one."""
    classes, low, high = len(values), values.min(), values.max()
    within_one = low >= -_RANGE_SLACK and high <= 1 + _RANGE_SLACK
    if classes == 1:
        if dtype.kind == "b":
            return "labels"
        if dtype.kind == "f" and within_one:  # as one channel of logits can be, too
            return "logits" if usual == "logits" else "probabilities"
        if not _is_grey_picture(values) and (values != np.rint(values)).any():
            return "logits"
        cause = f"one channel from {low:g} to {high:g} could be class ids or a foreground score"
    elif low >= -_RANGE_SLACK and any(_sum_to(total, values) for total in _TOTALS):
        return "probabilities"
    elif dtype.kind == "f" and not within_one:
        return "logits"
    else:
        cause = f"the {classes} channels run from {low:g} to {high:g} and do not sum to 1 or 255"
    if usual:
        return usual
    choices = ("labels" if classes == 1 else "sigmoids", "probabilities", "logits")
    remedy = 'give `scores_are="{}"`, "{}" or "{}"'.format(*choices)
    raise OpenQuestion(f"{cause}; {remedy}", "scores_are", choices)


def certainty(values: Floats, dtype: np.dtype, kind: str) -> float:
    """Return the stored value that means a probability of 1, judged from a `sample`."""
    if kind == "probabilities" and len(values) > 1:
        total = float(_sums(values).max(initial=0))
        if total < _LARGEST_LOGIT or values.min() < 0:
            return 1.0
        return float(min(_TOTALS, key=lambda usual: abs(math.log(usual / total))))
    if dtype.kind in "iu":
        return 65535.0 if dtype == np.uint16 else 255.0
    is_8_bit = values.min() >= 0 and values.max() > 1 and (values == np.rint(values)).all()
    return 255.0 if is_8_bit or _is_grey_picture(values) else 1.0


def check_probabilities(low: float, high: float, kind: str) -> None:
    if low < -_RANGE_SLACK or high > 1 + _RANGE_SLACK:
        raise InputError(
            f"the scores run from {low:g} to {high:g}, so they are not {kind}; "
            'if they are logits, give `scores_are="logits"`'
        )


def not_finite(scores: ClassesFirst) -> InputError:
    """Describe the scores' NaNs and infinities."""
    count = 0
    first: list[int] = []
    for row, values in scan(scores):
        bad = ~np.isfinite(values)
        count += int(np.count_nonzero(bad))
        if not first and count:
            first = [int(index) for index in np.unravel_index(bad.argmax(), bad.shape)]
            first[1] += row
    if not count:
        return InputError("every score is a nodata value; check the step that made them")
    return InputError(
        f"{count:,} of the scores {'is' if count == 1 else 'are'} NaN or infinite, the first for "
        f"class {first[0]} at {tuple(first[1:])}; fix the step that made them"
    )


def _is_grey_picture(values: Floats) -> bool:
    return bool(values.min() >= 0 and _LARGEST_LOGIT < values.max() < 256)


def _sum_to(total: int, values: Floats) -> bool:
    # Each channel may have been rounded to a whole number.
    rounding = min(len(values), _MOST_ROUNDING) if total >= 255 else 0
    errors = np.abs(_sums(values) - total)
    return bool(len(errors) and errors.max() <= max(_SUM_SLACK * total, rounding))


def _sums(values: Floats) -> np.ndarray:
    """Add up each pixel's classes. Pixels of zeros are padding or nodata, and are left out."""
    return values.sum(axis=0)[values.any(axis=0)]
