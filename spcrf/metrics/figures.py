"""The table of figures. Each is a measurement of one image, and a way to pool those."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spcrf._shared.checks import check_name
from spcrf._shared.typing import Doubles
from spcrf.metrics.measures import Measure, Trimap, areas, case_dice, case_surfaces, contours, rims

MEAN_RULES = ("truth", "union")


@dataclass(frozen=True)
class Figure:
    """`pool` takes the rows of `measure`, summed over images, and gives each class's value.

    It gives NaN where the figure is undefined. Figures that share a measure pay for it once.
    """

    title: str
    measure: Measure
    pool: Callable[..., Doubles]
    by_pixel: bool = False  # whether the classes are summed first, rather than averaged
    by_case: bool = False  # whether each image is scored alone, and those scores averaged
    is_distance: bool = False  # then lower is better, and it is no percentage

    @property
    def sign(self) -> int:
        """The factor that makes an improvement positive."""
        return -1 if self.is_distance else 1

    def per_class(self, sums: np.ndarray) -> Doubles:
        """Turn (rows, ..., C) sums into (..., C) values."""
        with np.errstate(invalid="ignore"):
            return self.pool(*sums.astype(np.float64))

    def mean(self, sums: np.ndarray, mean_over: str = "truth") -> Doubles:
        """Turn (rows, ..., C) sums into (...) values, NaN where there is nothing to score."""
        if self.by_pixel:
            sums = sums.sum(axis=-1, keepdims=True)
        values = self.per_class(sums)
        counted = sums[0] > 0 if mean_over == "truth" else ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            return values.sum(axis=-1, where=counted) / counted.sum(axis=-1)


def _iou(true: Doubles, predicted: Doubles, hits: Doubles) -> Doubles:
    return 100 * (hits / (true + predicted - hits))


def _recall(true: Doubles, predicted: Doubles, hits: Doubles) -> Doubles:
    return 100 * (hits / true)


def _f_score(true: Doubles, recalled: Doubles, predicted: Doubles, precise: Doubles) -> Doubles:
    recall, precision = recalled / true, precise / predicted
    score = np.nan_to_num(2 * precision * recall / (precision + recall))
    return np.where(true + predicted > 0, 100 * score, np.nan)


def _over_cases(row: int) -> Callable[..., Doubles]:
    return lambda true, scored, *values: values[row] / scored


FIGURES = {
    "global": Figure("Global", areas, _recall, by_pixel=True),
    "average": Figure("Average", areas, _recall),
    "mean_iou": Figure("MeanIOU", areas, _iou),
    "trimap_iou": Figure("Trimap IoU", Trimap(5), _iou),
    "boundary_iou": Figure("Boundary IoU", rims, _iou),
    "boundary_f": Figure("Boundary F", contours, _f_score),
    "dice": Figure("Dice", case_dice, _over_cases(0), by_case=True),
    "hd95": Figure("HD95", case_surfaces, _over_cases(0), by_case=True, is_distance=True),
    "surface_dice": Figure("Surface Dice", case_surfaces, _over_cases(1), by_case=True),
}
BASIC_FIGURES = ("global", "average", "mean_iou", "trimap_iou")
SCAN_FIGURES = ("dice", "hd95", "surface_dice")


def find_figure(name: str) -> Figure:
    check_name("figure", name, FIGURES)
    return FIGURES[name]
