"""Telling what scores are, and on which scale, by the bulk of their valid values."""

import itertools
import math

import numpy as np

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.nodata import is_nodata, is_ordinary
from spcrf._shared.typing import Floats
from spcrf.scores.axes import ClassesFirst
from spcrf.scores.options import Decision

SCALES = (1, 100, 255, 1000, 10000, 65535)  # what a certain class is stored as
LARGE_LOGIT = 50
_PICTURE_SCALES = (1, 255, 65535)
_SAMPLE_ELEMENTS = 2**16
# Rounding leaves values this far outside 0..1. Cubic resizing takes a minority of them further.
_SLACK, _OVERSHOOT, _OVERSHOOTING_SHARE, _STRAY_SHARE = 0.05, 0.5, 0.3, 0.001
_DEEPEST_DIP = 0.35  # of the step beside it
_SUM_SLACK, _LOOSE_SUM_SLACK, _LOOSE_SHARE = 0.02, 0.25, 0.02
_MOST_ROUNDING = 40
_FEW_IDS = 20
# Where no map passes this, a pixel is none of the classes.
_ABSENT, _ABSENT_LOGIT = 0.1, -2.2
_ABSENT_SHARE, _ABSENT_LOGIT_SHARE = 0.02, 0.1


def sample(scores: ClassesFirst) -> Floats:
    """Return the (C, n) float32 scores of evenly spread pixels, without NaN and fill values.

    Of one channel of whole numbers, it includes the extremes, and a value between them if any.
    """
    size = scores.shape[1:]
    step = math.ceil((math.prod(scores.shape) / _SAMPLE_ELEMENTS) ** (1 / len(size)))
    spread = scores.read(tuple(slice(min(step, side) // 2, side, step) for side in size))
    # Where little of a scene has data, the spread can miss all of it.
    for part in itertools.chain([spread], (rows for _, rows in scores.scan())):
        if (values := _usable(part)).size:
            break
    else:
        if np.isfinite(part).all():
            raise not_finite(scores)
        # A tile beyond the survey's edge is all NaN. Reading fails if the image has data there.
        return np.full((scores.shape[0], 1), 1 / max(scores.shape[0], 2), np.float32)
    if len(values) == 1 and step > 1 and _are_whole(values):
        parts = (_usable(rows) for _, rows in scores.scan())
        return np.hstack([values, *(_landmarks(part)[None] for part in parts if part.size)])
    return values


def of_one_channel(
    values: Floats, source: ClassesFirst, stated: str | None, batch: Decision
) -> tuple[str, float]:
    """Return the kind of a (1, n) `sample` that is no hard mask, and its value for certainty."""
    low, high = values.min(), values.max()
    # A fill value at either end must not make logits of the rest.
    between = values[(low < values) & (values < high)]
    bulk = between if len(between) > _FEW_IDS and np.ptp(between) > _ABSENT else values
    in_unit = not _are_whole(bulk) and (_fills(values, 1) or _fills(bulk, 1))
    near_zero = np.mean(np.abs(values) <= _SLACK)  # Logits pass through 0, and do not stay there.
    if low < -1 and high <= 0 and near_zero > _LOOSE_SHARE and not _are_whole(values):
        raise InputError("one channel that ends at 0 is a log-probability; take its exponential")
    if stated in ("probabilities", "sigmoids"):
        return "probabilities", _scale(values, in_unit, source, batch)
    if stated == "logits":
        if low <= _ABSENT if in_unit else 0 <= low <= _ABSENT * high and high > LARGE_LOGIT:
            raise _contradiction(values, "logits", "probabilities")
        return "logits", 1
    if in_unit:
        is_middling = low > _ABSENT and high < 1 - _ABSENT
        return "logits" if is_middling and batch.kind == "logits" else "probabilities", 1
    is_grey = high > LARGE_LOGIT and _fills(values, 255 if high < 2 * 255 else 65535)
    is_never_negative = 0 <= low <= _SLACK
    may_be_ids = _are_whole(values) or (
        near_zero > _OVERSHOOTING_SHARE and high > 1 and low > -high / 2
    )
    if high < -1 or not (is_grey or is_never_negative or may_be_ids):
        return "logits", 1
    if batch.kind == "logits" and (low < 0 or not is_grey) and not is_never_negative:
        return "logits", 1
    cause = f"one channel from {low:g} to {high:g} could be class ids or a foreground score"
    raise _which(cause, "labels")


def of_channels(values: Floats, stated: str | None, batch: Decision) -> tuple[str, float]:
    """Return the kind of a (C, n) `sample`, and its value for certainty."""
    # Pixels that score all classes alike are padding or fill.
    differ = values.min(axis=0) < values.max(axis=0)
    bulk = values[:, differ] if differ.any() else values
    if total := _total(bulk):
        if stated == "logits" and differ.any():
            raise _contradiction(values, "logits", "probabilities", f" and sum to {total}")
        return stated or "probabilities", total
    if not stated and bulk.min() >= 0 and not _are_whole(bulk) and _total(np.exp(-bulk)) == 1:
        remedy = 'negate them, or give `scores_are="logits"` if the highest is the best'
        raise OpenQuestion(f"the scores look like energies, -log p; {remedy}", "scores_are")
    scale = map_scale(bulk)
    if stated in ("probabilities", "sigmoids"):
        if not scale:
            raise _contradiction(values, stated, "logits")
        if stated == "probabilities" and differ.any() and lack_background(values / scale, stated):
            raise _contradiction(values, stated, "sigmoids", " and do not sum to 1")
        return stated, scale
    is_in_doubt = scale == 1 or (
        scale and _are_whole(bulk) and differ.any() and bulk.max() > LARGE_LOGIT
    )
    if stated or not is_in_doubt or batch.kind == "logits":
        return "logits", 1
    if not values.any():
        return "probabilities", 1
    span = f"{values.min():g} to {values.max():g}"
    raise _which(f"the {len(values)} channels run from {span} and do not sum to 1", "sigmoids")


def map_scale(values: Floats) -> float | None:
    """Return the value for certainty, if these can be chances that need not sum to anything."""
    high = values.max()
    if _fills(values, 1) and not (_are_whole(values) and high > 1):
        return 1
    if high <= LARGE_LOGIT and (not _are_whole(values) or values.min() > 0):
        return None
    scales = [scale for scale in SCALES if scale in _PICTURE_SCALES or scale == high]
    return next((scale for scale in scales[1:] if _holds(values, scale)), None)


def lack_background(values: Floats, kind: str) -> bool:
    """Tell whether many pixels of (C, n) logits or chances are none of the classes."""
    best = values.max(axis=0)
    if kind != "logits":
        return bool((best < _ABSENT).mean() > _ABSENT_SHARE)
    return bool((best < _ABSENT_LOGIT).mean() > _ABSENT_LOGIT_SHARE and best.max() > 1)


def as_chances(values: Floats, scale: float, kind: str) -> Floats:
    """Return values in 0..1, or refuse those that no resizing explains."""
    low, high = (float(end.reduce(values, axis=None)) / scale for end in (np.fmin, np.fmax))
    if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
        raise InputError(
            f"the scores run from {low * scale:g} to {high * scale:g}, so they are not {kind}; "
            'if they are logits, give `scores_are="logits"`, and if one value is a fill, declare '
            "it as nodata"
        )
    values = values if scale == 1 else values / np.float32(scale)
    return values.clip(0, 1) if low < 0 or high > 1 else values


def not_finite(scores: ClassesFirst) -> InputError:
    """Describe the scores' NaNs and infinities."""
    count = 0
    first: list[int] = []
    for rows, values in scores.scan():
        bad = np.isinf(values) if scores.has_gaps else ~np.isfinite(values)
        count += int(np.count_nonzero(bad))
        if not first and count:
            first = [int(index) for index in np.unravel_index(bad.argmax(), bad.shape)]
            first[1] += rows.start
    if not count:
        return InputError("every score is a nodata value; check the step that made them")
    return InputError(
        f"{count:,} of the scores {'is' if count == 1 else 'are'} NaN or infinite, the first for "
        f"class {first[0]} at {tuple(first[1:])}; fix the step that made them"
    )


def _scale(values: Floats, in_unit: bool, source: ClassesFirst, batch: Decision) -> float:
    """Return what one channel of probabilities is stored out of."""
    if batch.scale and batch.scale[0] == source.type_name and _holds(values, batch.scale[1]):
        return batch.scale[1]
    if in_unit:
        return 1
    high, is_whole = values.max(), _are_whole(values)
    holding = [scale for scale in SCALES[1:] if _holds(values, scale)]
    if not holding or (high <= LARGE_LOGIT and not is_whole):
        raise _contradiction(values, "probabilities", "logits")
    if high <= LARGE_LOGIT and (high <= _FEW_IDS or 2 * len(np.unique(values)) < high):
        raise _contradiction(values, "probabilities", "labels", " in whole steps")
    least, picture = holding[0], next(scale for scale in holding if scale in _PICTURE_SCALES)
    if high <= least / 2:
        return picture  # Nothing is likely on either scale.
    if least == picture or high >= 0.99 * least or not is_whole or source.nodata == picture:
        return least
    raise InputError(
        f"the probabilities reach {high:g}, which may be out of {least} or out of {picture}; "
        "divide them by the one that means certain"
    )


def _total(values: Floats) -> int | None:
    """Return the scale that the bulk of (C, n) values sum to."""
    sums = values.sum(axis=0)
    # Logits too can add up to about 100 by chance, but none of them is then large.
    for total in SCALES if values.max() > LARGE_LOGIT or _are_whole(values) else SCALES[:1]:
        # Each channel may have been rounded to a whole number.
        slack = max(_SUM_SLACK * total, min(len(values), _MOST_ROUNDING, total // 6))
        errors = np.abs(sums - total)
        if np.mean(errors > slack) <= _OVERSHOOTING_SHARE:
            is_loose = np.mean(errors > _LOOSE_SUM_SLACK * total) > _LOOSE_SHARE
            return total if not is_loose and _fills(values, total) else None
    return None


def _fills(values: Floats, scale: float) -> bool:
    """Tell whether values lie in 0..scale, but for what resizing does beside an edge."""
    if np.count_nonzero(values < -2 * _OVERSHOOT * scale) > _STRAY_SHARE * values.size:
        return False  # Most logits end here.
    excess = np.abs(values / scale - 0.5) - 0.5
    dips = np.mean(values < -max(_SLACK / 10 * scale, _DEEPEST_DIP * values.max()))
    strays = max(dips, np.mean(excess > _OVERSHOOT))
    return bool(strays <= _STRAY_SHARE and np.mean(excess > _SLACK) <= _OVERSHOOTING_SHARE)


def _holds(values: Floats, scale: float) -> bool:
    if _are_whole(values):
        return bool(values.min() >= 0 and values.max() <= scale)
    return _fills(values, scale) and bool(values.max() <= scale * (1 + _OVERSHOOTING_SHARE))


def _are_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _usable(values: np.ndarray) -> Floats:
    values = values.reshape(len(values), -1)
    if values.dtype.kind not in "bu" and not is_ordinary(values):
        is_usable = np.isfinite(values).all(axis=0) & ~is_nodata(values).all(axis=0)
        values = values.compress(is_usable, axis=1)  # Unlike an index, it keeps rows together.
    return values.astype(np.float32)


def _landmarks(values: Floats) -> Floats:
    low, high = values.min(), values.max()
    return np.array([low, high, values.max(initial=low, where=values < high)])


def _which(cause: str, first: str) -> OpenQuestion:
    choices = (first, "probabilities", "logits")
    remedy = 'give `scores_are="{}"`, "{}" or "{}"'.format(*choices)
    return OpenQuestion(f"{cause}; {remedy}", "scores_are", choices)


def _contradiction(values: Floats, stated: str, likely: str, also: str = "") -> OpenQuestion:
    cause = f"the scores run from {values.min():g} to {values.max():g}{also}"
    remedy = f'if they are {likely}, give `scores_are="{likely}"`'
    return OpenQuestion(f"{cause}, so they are not {stated}; {remedy}", "scores_are", (likely,))
