"""Reduce a prediction and its truth to a few counts for each class, which add up over images."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spcrf.errors import InputError
from spcrf.metrics.bands import label_boundary, rim, squared_distance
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
        self.figures = tuple(figures)
        widths = tuple(trimap_widths)
        if not all(isinstance(width, int | np.integer) and width >= 1 for width in widths):
            raise InputError(f"`trimap_widths=` takes whole numbers from 1, not {widths}.")
        if void is not None and not (isinstance(void, int | np.integer) and void <= LARGEST_ID):
            raise InputError(f"`void=` takes an id up to {LARGEST_ID}, or None, not {void!r}.")
        zones = [WHOLE, *(find_figure(name).zone for name in self.figures), *widths]
        self.zones = tuple(dict.fromkeys(zones))
        self.void = void
        self.classes = classes
        self.confusion = confusion
        self.two_tone = two_tone
        self._label_map = None if label_map is None else LabelMap(label_map, void)

    def prepare(self, truth: ArrayLike) -> Truth:
        """Check a true mask, translate its ids and find its bands."""
        labels = as_labels(truth)
        if self.two_tone:
            labels = from_two_tone(labels)
        if self._label_map:
            labels = self._label_map(labels)

        bands: dict[Zone, np.ndarray] = {}
        if widths := [zone for zone in self.zones if not isinstance(zone, str)]:
            distance = squared_distance(label_boundary(labels), max(widths))
            bands = {width: distance < width**2 for width in widths}
        if RIM in self.zones:
            bands[RIM] = _rim(labels)
        return Truth(labels, bands)

    def count(self, prediction: ArrayLike, truth: Truth, classes: int | None = None) -> Counts:
        """Count one predicted mask. Give `classes` if the prediction shows how many there are."""
        predicted = as_labels(prediction)
        if predicted.shape != truth.labels.shape:
            raise InputError(
                f"The prediction has shape {predicted.shape} and its truth {truth.labels.shape}. "
                "Save masks at the truth's size, or give the scores, which are resized."
            )
        classes = self.classes or classes
        runs = _Runs(truth.labels, predicted)
        true_ids = self._true_classes(truth.labels.take(runs.starts), classes)
        is_scored = true_ids >= 0
        predicted_ids = self._predicted_classes(predicted.take(runs.starts), is_scored, classes)
        size = max(true_ids.max(), predicted_ids.max()) + 1
        hit_ids = np.where(true_ids == predicted_ids, true_ids, UNLABELLED)

        def total(ids: np.ndarray, pixels: np.ndarray) -> np.ndarray:
            return np.bincount(ids + 1, pixels, size + 1)[1:]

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
            hits = total(hit_ids, in_both)
            return [hits, total(true_ids, in_truth), hits, total(predicted_ids, in_prediction)]

        tallies = np.array([tally(zone) for zone in self.zones])
        present = np.flatnonzero(tallies[0].any(axis=0))
        return Counts(
            present.astype(np.uint16),
            tallies[..., present].astype(np.min_scalar_type(predicted.size)),
            _confusion(true_ids, predicted_ids, runs.lengths) if self.confusion else None,
        )

    def _true_classes(self, ids: np.ndarray, classes: int | None) -> np.ndarray:
        ids = ids.astype(np.intp)
        if self.void is not None:
            ids[ids == self.void] = UNLABELLED
        if classes is not None and ids.max() >= classes:
            raise InputError(
                f"The truth holds the id {ids.max()}, but there are {classes} classes. If it marks "
                f"unlabelled pixels, pass `void={ids.max()}`; if the truth numbers its classes "
                "differently, pass `label_map=`."
            )
        return ids

    def _predicted_classes(
        self, ids: np.ndarray, is_scored: np.ndarray, classes: int | None
    ) -> np.ndarray:
        """A void prediction misses the true class, and is no class itself."""
        ids = np.where(is_scored, ids.astype(np.intp), UNLABELLED)
        if self.void is not None:
            ids[ids == self.void] = UNLABELLED
        if classes is not None:
            ids[ids == void_for(classes)] = UNLABELLED
            if ids.max() >= classes:
                raise InputError(
                    f"The prediction holds the id {ids.max()}, but there are {classes} classes. "
                    "Its ids must be those of the truth's classes, from 0."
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
        self.edges = np.flatnonzero(is_edge)
        self.starts = self.edges[:-1]
        self.lengths = np.diff(self.edges)

    def inside(self, mask: np.ndarray) -> np.ndarray:
        """Return how many of each run's pixels lie in a mask."""
        return np.diff(np.searchsorted(np.flatnonzero(mask), self.edges))

    def expand(self, ids: np.ndarray) -> np.ndarray:
        """Return the mask that has one id for each run."""
        return np.repeat(ids.astype(np.int32), self.lengths).reshape(self.shape)


def _rim(labels: np.ndarray) -> np.ndarray:
    return rim(labels, max(1, round(RIM_DEPTH * math.hypot(*labels.shape))))


def _confusion(
    true_ids: np.ndarray, predicted_ids: np.ndarray, lengths: np.ndarray
) -> dict[tuple[int, int], int]:
    both = (true_ids >= 0) & (predicted_ids >= 0)
    keys, places = np.unique(true_ids[both] << 16 | predicted_ids[both], return_inverse=True)
    pixels = np.bincount(places, lengths[both])
    return {divmod(int(key), 1 << 16): int(n) for key, n in zip(keys, pixels, strict=True)}
