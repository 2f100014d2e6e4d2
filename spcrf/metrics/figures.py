"""The table of figures, and how each follows from counts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spcrf._shared.checks import check_name
from spcrf._shared.errors import InputError

# Where pixels are counted: one of these names, or the width of a band around the true boundaries.
Zone = str | int
WHOLE, RIM, CONTOUR = "whole", "rim", "contour"
TRIMAP_WIDTH = 5
MEAN_RULES = ("truth", "union")


def _iou(tally: np.ndarray) -> np.ndarray:
    hits, true, _, predicted = tally
    return hits / (true + predicted - hits)


def _recall(tally: np.ndarray) -> np.ndarray:
    recalled, true, _, _ = tally
    return recalled / true


def _f_score(tally: np.ndarray) -> np.ndarray:
    recalled, true, precise, predicted = tally
    recall, precision = recalled / true, precise / predicted
    score = np.nan_to_num(2 * precision * recall / (precision + recall))
    return np.where(true + predicted > 0, score, np.nan)


@dataclass(frozen=True)
class Figure:
    """A score for each class, from a (4, ..., C) tally, and the way to average it."""

    title: str
    zone: Zone
    formula: Callable[[np.ndarray], np.ndarray]
    by_pixel: bool = False

    def per_class(self, tally: np.ndarray) -> np.ndarray:
        """Return (..., C) percentages, NaN where the figure is undefined."""
        with np.errstate(invalid="ignore"):
            return 100 * self.formula(tally.astype(np.float64))

    def mean(self, tally: np.ndarray, mean_over: str = "truth") -> np.ndarray:
        """Return (...) percentages, NaN where there is nothing to score."""
        if self.by_pixel:
            tally = tally.sum(axis=-1, keepdims=True)
        scores = self.per_class(tally)
        counted = tally[1] > 0 if mean_over == "truth" else ~np.isnan(scores)
        with np.errstate(invalid="ignore"):
            return scores.sum(axis=-1, where=counted) / counted.sum(axis=-1)


FIGURES = {
    "global": Figure("Global", WHOLE, _recall, by_pixel=True),
    "average": Figure("Average", WHOLE, _recall),
    "mean_iou": Figure("MeanIOU", WHOLE, _iou),
    "trimap_iou": Figure("Trimap IoU", TRIMAP_WIDTH, _iou),
    "boundary_iou": Figure("Boundary IoU", RIM, _iou),
    "boundary_f": Figure("Boundary F", CONTOUR, _f_score),
}
BASIC_FIGURES = ("global", "average", "mean_iou", "trimap_iou")


def find_figure(name: str) -> Figure:
    check_name("figure", name, FIGURES)
    return FIGURES[name]


def check_mean_rule(mean_over: str) -> None:
    if mean_over not in MEAN_RULES:
        raise InputError(f"`mean_over=` must be {' or '.join(MEAN_RULES)}, not {mean_over!r}")
