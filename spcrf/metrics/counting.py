"""Reduce a prediction and its truth to a few counts for each class, which add up over images."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import ImageLike
from spcrf.metrics.bands import label_boundary, rim, within
from spcrf.metrics.contours import match_contours
from spcrf.metrics.figures import BASIC_FIGURES, CONTOUR, RIM, WHOLE, Zone, find_figure
from spcrf.metrics.labels import (
    LARGEST_ID,
    UNLABELLED,
    LabelMap,
    as_labels,
    from_two_tone,
    void_for,
)

RIM_DEPTH = 0.02  # of the diagonal, as in Cheng et al. (2021)


@dataclass(frozen=True, slots=True)
class Counts:
    """One image's counts, for just the classes that occur in it."""

    classes: np.ndarray  # (K,) ids
    tallies: np.ndarray  # (zones, 4, K) pixels: recalled, true, precise, predicted
    confusion: dict[tuple[int, int], int] | None  # pixels by (true, predicted) class


@dataclass(frozen=True)
class Truth:
    """A true mask with its bands, ready to judge any number of predictions."""

    labels: np.ndarray
    bands: dict[Zone, np.ndarray]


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
        zones = [WHOLE, *(find_figure(name).zone for name in self.figures), *widths]
        self.zones = tuple(dict.fromkeys(zones))
        self.void = UNLABELLED if void is None else void
        self.classes = classes
        self.confusion = confusion
        self.two_tone = two_tone
        self._label_map = None if label_map is None else LabelMap(label_map, void)

    def prepare(self, truth: ImageLike) -> Truth:
        """Check a true mask, translate its ids and find its bands."""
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

        bands: dict[Zone, np.ndarray] = {}
        if widths := [zone for zone in self.zones if not isinstance(zone, str)]:
            boundary = label_boundary(labels)
            bands = {width: within(boundary, width) for width in widths}
        if RIM in self.zones:
            bands[RIM] = _rim(labels)
        return Truth(labels, bands)

    def count(self, prediction: ArrayLike, truth: Truth) -> Counts:
        """Count one predicted mask."""
        predicted = as_labels(prediction)
        if predicted.shape != truth.labels.shape:
            raise InputError(
                f"the prediction has shape {predicted.shape} and its truth {truth.labels.shape}; "
                "save masks at the truth's size, or give the scores, which are resized"
            )
        runs = _Runs(truth.labels, predicted)
        true_ids = self.without_void(truth.labels.take(runs.starts))
        predicted_ids = self._predicted_classes(predicted.take(runs.starts), true_ids >= 0)
        size = max(true_ids.max(), predicted_ids.max()) + 1
        # Bin 0 takes what belongs to no class.
        true_bins, predicted_bins = (np.intp(1) + ids for ids in (true_ids, predicted_ids))
        hit_bins = true_bins * (true_ids == predicted_ids)

        def total(bins: np.ndarray, pixels: np.ndarray) -> np.ndarray:
            return np.bincount(bins, pixels, size + 1)[1:]

        def tally(zone: Zone) -> ArrayLike:
            if zone == CONTOUR:
                return match_contours(runs.expand(predicted_ids), runs.expand(true_ids), size)
            if zone == RIM:
                true_rim, predicted_rim = truth.bands[RIM], _rim(predicted)
                in_truth, in_prediction = runs.inside(true_rim), runs.inside(predicted_rim)
                in_both = runs.inside(true_rim & predicted_rim)
            else:
                pixels = runs.lengths if zone == WHOLE else runs.inside(truth.bands[zone])
                in_truth = in_prediction = in_both = pixels
            hits = total(hit_bins, in_both)
            return [hits, total(true_bins, in_truth), hits, total(predicted_bins, in_prediction)]

        tallies = np.array([tally(zone) for zone in self.zones])
        present = np.flatnonzero(tallies[0].any(axis=0))
        return Counts(
            present.astype(np.uint16),
            tallies[..., present].astype(np.min_scalar_type(predicted.size)),
            _confusion(true_ids, predicted_ids, runs.lengths) if self.confusion else None,
        )

    def without_void(self, ids: np.ndarray) -> np.ndarray:
        """Return a signed copy of some ids, in which void is `UNLABELLED`."""
        return np.where(ids == self.void, np.int32(UNLABELLED), ids)

    def _predicted_classes(self, ids: np.ndarray, is_scored: np.ndarray) -> np.ndarray:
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


class _Runs:
    """The stretches of pixels over which neither of two masks changes.

    Masks have a hundred times fewer runs than pixels, so everything is counted by run.
    """

    def __init__(self, first: np.ndarray, second: np.ndarray) -> None:
        self.shape = first.shape
        first, second = first.ravel(), second.ravel()
        is_edge = np.ones(first.size + 1, bool)
        np.not_equal(first[1:], first[:-1], out=is_edge[1:-1])
        is_edge[1:-1] |= second[1:] != second[:-1]
        edges = np.flatnonzero(is_edge)
        self.starts, self.lengths = edges[:-1], edges[1:] - edges[:-1]

    def inside(self, mask: np.ndarray) -> np.ndarray:
        """Return how many of each run's pixels lie in a mask."""
        return np.add.reduceat(mask.ravel().view(np.uint8), self.starts, dtype=np.uint32)

    def expand(self, ids: np.ndarray) -> np.ndarray:
        """Return the mask that has one id for each run."""
        return np.repeat(ids, self.lengths).reshape(self.shape)


def _rim(labels: np.ndarray) -> np.ndarray:
    return rim(labels, max(1, round(RIM_DEPTH * math.hypot(*labels.shape))))


def _confusion(
    true_ids: np.ndarray, predicted_ids: np.ndarray, lengths: np.ndarray
) -> dict[tuple[int, int], int]:
    both = (true_ids >= 0) & (predicted_ids >= 0)
    keys, places = np.unique(
        true_ids[both].astype(np.int64) << 16 | predicted_ids[both], return_inverse=True
    )
    pixels = np.bincount(places, lengths[both])
    return {divmod(int(key), 1 << 16): int(n) for key, n in zip(keys, pixels, strict=True)}
