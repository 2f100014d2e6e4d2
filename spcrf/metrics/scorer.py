"""The rules by which a prediction and its truth are reduced to a few numbers for each class."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from spcrf._shared.arrays import relative_steps
from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError
from spcrf._shared.typing import ImageLike, Integers
from spcrf.metrics.figures import BASIC_FIGURES, find_figure
from spcrf.metrics.label_maps import LabelMap, LabelMapSource
from spcrf.metrics.labels import LARGEST_ID, UNLABELLED, as_labels, from_two_tone, void_for
from spcrf.metrics.measures import DEFAULT_TOLERANCE, Match, Measure, Runs, Trimap, Truth, areas


@dataclass(frozen=True, slots=True)
class Counts:
    """One image's measurements, for just the K classes that occur in it."""

    classes: Integers  # (K,) ids
    rows: list[np.ndarray]  # (rows, K) for each of the scorer's measures
    pairs: dict[tuple[int, int], int]  # pixels by (true, predicted) id, as the masks store them


class Scorer:
    """The rules by which a whole set of masks is counted. See `spcrf.evaluate` for the options.

    `white` is the second class's value, if the true masks hold two tones such as 0 and 255.
    `guesses_void` says that `void` is only the default.
    """

    def __init__(
        self,
        figures: Iterable[str] = BASIC_FIGURES,
        *,
        void: int | None = 255,
        classes: int | None = None,
        label_map: LabelMapSource | None = None,
        trimap_widths: Iterable[int] = (),
        tolerance: float = DEFAULT_TOLERANCE,
        confusion: bool = False,
        white: int | None = None,
        guesses_void: bool = False,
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
        self.tolerance = as_number(tolerance, "`tolerance=`", float, 0)
        self.confusion = confusion
        self.white = white
        self.guesses_void = guesses_void
        self.label_map = label_map
        self._translate = (
            None if label_map is None or label_map == "same" else LabelMap(label_map, void)
        )

    def prepare(self, truth: ImageLike, spacing: Sequence[float] | None = None) -> Truth:
        """Check a true mask and translate its ids."""
        stored = from_two_tone(as_labels(truth), self.white) if self.white else as_labels(truth)
        labels = self._translate(stored) if self._translate else stored
        if spacing is None:
            return Truth(labels, stored, (1.0,) * labels.ndim)
        relative_steps(spacing)
        if len(spacing) != labels.ndim:
            raise InputError(
                f"`spacing=` has {len(spacing)} numbers, but the truth has {labels.ndim} axes; "
                "give one for each axis"
            )
        return Truth(labels, stored, tuple(map(float, spacing)))

    def classes_of(self, ids: Collection[int]) -> dict[int, int]:
        """Return the class of each of the truth's stored ids, or `UNLABELLED`."""
        stored = np.fromiter(ids, np.int32)
        classes = self.without_void(self._translate(stored) if self._translate else stored)
        return dict(zip(ids, classes.tolist(), strict=True))

    def count(self, prediction: ImageLike, truth: Truth) -> Counts:
        """Measure one predicted mask."""
        predicted = as_labels(prediction)
        if predicted.shape != truth.labels.shape:
            raise InputError(
                f"the prediction has shape {predicted.shape} and its truth {truth.labels.shape}; "
                "save masks at the truth's size, or give the scores, which are resized"
            )
        runs = Runs(truth.stored, predicted)
        true_ids = self.without_void(truth.labels.take(runs.starts))
        predicted_ids = self._predicted_classes(said := predicted.take(runs.starts), true_ids >= 0)
        match = Match(predicted, truth, runs, predicted_ids, true_ids, self.tolerance)
        rows = [measure(match) for measure in self.measures]
        present = np.flatnonzero(rows[0].any(axis=0))
        return Counts(
            present.astype(np.uint16),
            [each.take(present, axis=1) for each in rows],
            _pairs(truth.stored.take(runs.starts), said, runs.lengths),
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
                    "classes; read a grey score map with `scores_are=`, or check `classes=`"
                )
        return ids


def _pairs(true: Integers, predicted: Integers, lengths: Integers) -> dict[tuple[int, int], int]:
    width = int(predicted.max()) + 2
    keys = (np.int64(1) + true) * width + predicted + 1
    if keys.max() < 1 << 17:  # no need to sort
        pixels = np.bincount(keys, lengths)
        pixels = pixels[keys := np.flatnonzero(pixels)]
    else:
        keys, places = np.unique(keys, return_inverse=True)
        pixels = np.bincount(places, lengths)
    ids = zip((keys // width - 1).tolist(), (keys % width - 1).tolist(), strict=True)
    return dict(zip(ids, map(int, pixels), strict=True))
