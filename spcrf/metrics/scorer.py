"""The rules by which a prediction and its truth are reduced to a few numbers for each class."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import ImageLike, Integers
from spcrf.metrics.figures import BASIC_FIGURES, find_figure
from spcrf.metrics.label_maps import LabelMap
from spcrf.metrics.labels import LARGEST_ID, UNLABELLED, as_labels, from_two_tone, void_for
from spcrf.metrics.measures import Match, Measure, Runs, Trimap, Truth, areas


@dataclass(frozen=True, slots=True)
class Counts:
    """One image's measurements, for just the K classes that occur in it."""

    classes: Integers  # (K,) ids
    rows: list[np.ndarray]  # (rows, K) for each of the scorer's measures
    confusion: dict[tuple[int, int], int] | None  # pixels by (true, predicted) class


class Scorer:
    """The rules by which a whole set of masks is counted. See `spcrf.evaluate` for the options.

    `two_tone` says that the true masks hold 0 and 255, or -1 and +1, for two classes.
    """

    def __init__(
        self,
        figures: Iterable[str] = BASIC_FIGURES,
        *,
        void: int | None = 255,
        classes: int | None = None,
        label_map: Mapping[int, int] | None = None,
        trimap_widths: Iterable[int] = (),
        confusion: bool = False,
        two_tone: bool = False,
    ) -> None:
        self.figures = (figures,) if isinstance(figures, str) else tuple(figures)
        widths = [as_number(width, "each of `trimap_widths=`", int, 1) for width in trimap_widths]
        if void is not None and not (isinstance(void, int | np.integer) and void <= LARGEST_ID):
            raise InputError(f"`void=` must be an id up to {LARGEST_ID}, or None, not {void!r}")
        if classes is not None:
            classes = as_number(classes, "`classes=`", int, 1, LARGEST_ID + 1)
        measures = [find_figure(name).measure for name in self.figures]
        measures += map(Trimap, widths)
        self.measures: list[Measure] = list(dict.fromkeys([areas, *measures]))
        self.void = UNLABELLED if void is None else void
        self.classes = classes
        self.confusion = confusion
        self.two_tone = two_tone
        self._label_map = None if label_map is None else LabelMap(label_map, void)

    def prepare(self, truth: ImageLike, spacing: tuple[float, ...] | None = None) -> Truth:
        """Check a true mask and translate its ids."""
        labels = as_labels(truth)
        if self.two_tone:
            labels = from_two_tone(labels)
        if self._label_map:
            labels = self._label_map(labels)
        if self.classes is not None:
            is_beyond = (labels >= self.classes) & (labels != self.void)
            if is_beyond.any():
                unknown = labels[is_beyond].max()
                raise OpenQuestion(
                    f"the truth holds the id {unknown}, but there are {self.classes} classes; "
                    f"give `void={unknown}` if it marks unlabelled pixels, or `label_map=` if the "
                    "truth numbers its classes differently",
                    "void",
                )
        return Truth(labels, spacing or (1.0,) * labels.ndim)

    def count(self, prediction: ImageLike, truth: Truth) -> Counts:
        """Measure one predicted mask."""
        predicted = as_labels(prediction)
        if predicted.shape != truth.labels.shape:
            raise InputError(
                f"the prediction has shape {predicted.shape} and its truth {truth.labels.shape}; "
                "save masks at the truth's size, or give the scores, which are resized"
            )
        runs = Runs(truth.labels, predicted)
        true_ids = self.without_void(truth.labels.take(runs.starts))
        predicted_ids = self._predicted_classes(predicted.take(runs.starts), true_ids >= 0)
        match = Match(predicted, truth, runs, predicted_ids, true_ids)
        rows = [measure(match) for measure in self.measures]
        present = np.flatnonzero(rows[0].any(axis=0))
        return Counts(
            present.astype(np.uint16),
            [each.take(present, axis=1) for each in rows],
            _confusion(true_ids, predicted_ids, runs.lengths) if self.confusion else None,
        )

    def without_void(self, ids: Integers) -> Integers:
        """Return a signed copy of some ids, in which void is `UNLABELLED`."""
        return np.where(ids == self.void, np.int32(UNLABELLED), ids)

    def _predicted_classes(self, ids: Integers, is_scored: np.ndarray) -> Integers:
        """A void prediction misses the true class, and is no class itself."""
        ids = np.where(is_scored, self.without_void(ids), UNLABELLED)
        if self.classes is not None:
            ids[ids == void_for(self.classes)] = UNLABELLED
            if ids.max() >= self.classes:
                raise InputError(
                    f"the prediction holds the id {ids.max()}, but there are {self.classes} "
                    "classes; check `classes=`, or read a score map with `scores_are=`"
                )
        return ids


def _confusion(
    true_ids: Integers, predicted_ids: Integers, lengths: Integers
) -> dict[tuple[int, int], int]:
    both = (true_ids >= 0) & (predicted_ids >= 0)
    keys, places = np.unique(
        true_ids[both].astype(np.int64) << 16 | predicted_ids[both], return_inverse=True
    )
    pixels = np.bincount(places, lengths[both])
    return {divmod(int(key), 1 << 16): int(n) for key, n in zip(keys, pixels, strict=True)}
