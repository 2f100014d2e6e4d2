"""Hard masks, label maps and scribbles as probabilities."""

from dataclasses import dataclass

import numpy as np

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.limits import MAX_CLASSES
from spcrf._shared.typing import Doubles, Floats, Integers
from spcrf.scores import kinds
from spcrf.scores.axes import ClassesFirst
from spcrf.scores.options import ScoreOptions

DEFAULT_CONFIDENCE = 0.7
_TONES = ((0, 1), (0, 255), (0, 65535), (-1, 1))  # how people store two classes


@dataclass(frozen=True)
class HardLabels:
    """The classes that compete for a label map's pixels."""

    stored: Doubles  # Each class's value in the map.
    ids: Integers
    confidence: float
    has_unknown: bool

    def probabilities(self, labels: np.ndarray) -> Floats:
        """Turn (1, *size) labels into (K, *size). Unknown pixels favour no class."""
        count = len(self.stored)
        if labels.dtype in (bool, np.uint8) and labels.size > 256:  # Work each value out once.
            table = self.probabilities(np.arange(256)[None])
            return table.take(labels[0].astype(np.intp), axis=1, mode="clip")
        chosen = labels == self.stored.reshape(-1, *[1] * (labels.ndim - 1))
        others = np.where(chosen.any(axis=0), (1 - self.confidence) / max(count - 1, 1), 1 / count)
        return np.where(chosen, np.float32(self.confidence), others.astype(np.float32))


def hard_labels(
    scores: ClassesFirst, options: ScoreOptions, is_multiclass: bool = False
) -> HardLabels:
    """Find the classes of a label map: those that occur, or all of `class_count`."""
    if scores.shape[0] != 1:
        raise InputError(
            f"a label map has one class id a pixel, not {scores.shape[0]} channels; "
            "save it as a grey or palette image"
        )
    found = np.unique(np.concatenate([_values_in(rows) for _, rows in scores.scan()]))
    if scores.has_gaps:
        found = found[~np.isnan(found)] if len(found) > 1 else np.nan_to_num(found)
    if not np.isfinite(found).all():
        raise kinds.not_finite(scores)
    stored = found[found != options.unknown].astype(np.float64)
    has_unknown = len(stored) < len(found)
    if not len(stored):
        raise InputError(f"every pixel is unknown ({options.unknown}); label at least one")
    is_binary = options.unknown is None and not is_multiclass and (options.class_count or 2) <= 2
    tones = next((np.array(two) for two in _TONES if is_binary and set(stored) <= set(two)), None)
    ids = stored if tones is None else np.searchsorted(tones, stored)

    limit = options.class_count or MAX_CLASSES
    wrong = ids[(ids < 0) | (ids >= limit) | (ids % 1 != 0)]
    if not options.class_count and ids[-1] == 255 and 254 not in ids and options.unknown is None:
        wrong = ids[-1:]
    if len(wrong):
        cause = f"the label map holds {wrong[0]:g}, which is no class id"
        if wrong[0] % 1:
            raise OpenQuestion(f"{cause}; these are scores, so correct `scores_are=`", "scores_are")
        remedy = f"if it marks unlabelled pixels, give `unknown={wrong[0]:g}`"
        raise OpenQuestion(f"{cause}; {remedy}", "unknown")

    if options.class_count:
        ids = np.flatnonzero(np.arange(options.class_count) != options.unknown)
        stored = ids if tones is None else tones[ids]
    confidence = options.confidence or DEFAULT_CONFIDENCE
    if len(ids) > 1 and confidence <= 1 / len(ids):
        cause = f"`confidence={confidence:g}` is mere chance among {len(ids)} classes"
        raise OpenQuestion(f"{cause}; raise it", "confidence")
    return HardLabels(stored, ids.astype(np.intp), confidence, has_unknown)


def _values_in(labels: np.ndarray) -> np.ndarray:
    """Return the distinct values. Only the first of each run needs sorting."""
    flat = labels.reshape(-1)
    return np.unique(np.append(flat[:1], flat[1:][flat[1:] != flat[:-1]]))


def is_hard_mask(values: Floats, stated: str | None, usual: float | None) -> bool:
    """Tell whether a one-channel `sample` is two classes. `usual` is the batch's certainty."""
    low, high = values.min(), values.max()
    if ((low < values) & (values < high)).any() or low % 1 or high % 1:
        return False
    if usual:
        return {low, high} <= {0, usual}
    if any({low, high} <= set(two) for two in _TONES):
        return True
    # Two other ids, unless they may be two shades of a grey picture.
    return not stated and 0 <= low < high < MAX_CLASSES and (low == 0 or high <= kinds.LARGE_LOGIT)


def from_one_hot(scores: ClassesFirst, values: Floats) -> ClassesFirst | None:
    """Return the label map of a stack that is one-hot throughout, with -1 where none is hot."""
    hot = values.max()
    if hot not in kinds.SCALES or not ((values == 0) | (values == hot)).all():
        return None
    labels = np.empty((1, *scores.shape[1:]), np.float32 if scores.has_gaps else np.int16)
    for rows, part in scores.scan():
        is_hot, gaps = part == hot, np.isnan(part[0]) & scores.has_gaps
        count = is_hot.sum(axis=0)
        if count.max() > 1 or not (is_hot | (part == 0) | gaps).all():
            return None
        labels[0, rows] = np.where(gaps, np.nan, np.where(count, is_hot.argmax(axis=0), -1))
    return ClassesFirst.of(labels, scores.has_gaps)
