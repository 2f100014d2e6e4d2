"""What is measured in one image: a few numbers for each class, which add up over images."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from spcrf._shared.arrays import Window
from spcrf._shared.threads import cached_property
from spcrf._shared.typing import Bools, Doubles, Integers
from spcrf.metrics.bands import label_boundary, rim, within
from spcrf.metrics.contours import match_contours
from spcrf.metrics.surfaces import compare_surfaces

RIM_DEPTH = 0.02  # of the diagonal, as in Cheng et al. (2021)
DEFAULT_TOLERANCE = 1.0  # of surface Dice, in the spacing's unit


@dataclass(frozen=True)
class Truth:
    """A true mask, which keeps its bands for the next prediction."""

    labels: Integers
    stored: Integers  # before any label map
    spacing: tuple[float, ...]  # a voxel's size
    _bands: dict[int, Bools] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return self.labels.nbytes + self.stored.nbytes + (len(self._bands) + 1) * self.labels.size

    @cached_property
    def rim(self) -> Bools:
        return _rim(self.labels)

    def band(self, width: int) -> Bools:
        """Mark the pixels less than `width` from a boundary."""
        if width not in self._bands:
            band = label_boundary(self.labels) if width == 1 else within(self.band(1), width)
            self._bands[width] = band
        return self._bands[width]


class Runs:
    """The stretches of pixels over which neither of two masks changes.

    Masks have a hundred times fewer runs than pixels, so everything is counted by run.
    """

    def __init__(self, first: Integers, second: Integers) -> None:
        self.shape = first.shape
        first, second = first.ravel(), second.ravel()
        is_edge = np.ones(first.size + 1, bool)
        np.not_equal(first[1:], first[:-1], out=is_edge[1:-1])
        is_edge[1:-1] |= second[1:] != second[:-1]
        edges = np.flatnonzero(is_edge)
        self.starts, self.lengths = edges[:-1], edges[1:] - edges[:-1]

    def inside(self, mask: Bools) -> Integers:
        """Return how many of each run's pixels lie in a mask."""
        return np.add.reduceat(mask.ravel().view(np.uint8), self.starts, dtype=np.uint32)

    def box(self, is_chosen: Bools) -> Window:
        """Return a window that holds some runs, of which there is at least one."""
        first = self.starts[is_chosen]
        last, window, stride = first + self.lengths[is_chosen] - 1, [], math.prod(self.shape)
        for side in self.shape:
            stride //= side
            low, high = first // stride, last // stride
            wraps = (low // side != high // side).any()
            window.append(
                slice(None) if wraps else slice((low % side).min(), (high % side).max() + 1)
            )
        return tuple(window)

    def expand(self, ids: Integers) -> Integers:
        """Return the mask that has one id for each run."""
        return np.repeat(ids, self.lengths).reshape(self.shape)


@dataclass
class Match:
    """A prediction beside its truth, with the class of each run in both; -1 where it has none."""

    prediction: Integers
    truth: Truth
    runs: Runs
    predicted_ids: Integers
    true_ids: Integers
    tolerance: float = DEFAULT_TOLERANCE

    def __post_init__(self) -> None:
        self.classes = int(max(self.true_ids.max(), self.predicted_ids.max())) + 1
        # Bin 0 takes what belongs to no class.
        true, predicted = np.intp(1) + self.true_ids, np.intp(1) + self.predicted_ids
        self._bins = true, predicted, true * (true == predicted)

    def masks(self) -> tuple[Integers, Integers]:
        """Return the prediction and the truth, with -1 wherever a pixel is not scored."""
        return self.runs.expand(self.predicted_ids), self.runs.expand(self.true_ids)

    def totals(self, *pixels: Integers) -> Doubles:
        """Sum each run's true, predicted and rightly predicted pixels by class, as (3, C)."""
        rows = zip(self._bins, pixels, strict=True)
        return np.array([np.bincount(*row, self.classes + 1)[1:] for row in rows])


Measure = Callable[[Match], np.ndarray]
"""Returns (rows, C) numbers. Means run over the classes whose first row is above zero."""


def areas(match: Match) -> Doubles:
    return match.totals(*[match.runs.lengths] * 3)


@dataclass(frozen=True)
class Trimap:
    """The areas within a band around the true boundaries."""

    width: int

    def __call__(self, match: Match) -> Doubles:
        return match.totals(*[match.runs.inside(match.truth.band(self.width))] * 3)


def rims(match: Match) -> Doubles:
    true, predicted = match.truth.rim, _rim(match.prediction)
    return match.totals(*map(match.runs.inside, (true, predicted, true & predicted)))


def contours(match: Match) -> Integers:
    return match_contours(*match.masks(), match.classes)


def case_dice(match: Match) -> Doubles:
    true, predicted, hits = areas(match)
    return _of_case(true, predicted, 200 * hits / np.maximum(true + predicted, 1))


def case_surfaces(match: Match) -> Doubles:
    """HD95 and surface Dice. A class that only one mask has is as far off as the grid allows."""
    true, predicted, _ = areas(match)
    shape, spacing = match.runs.shape, match.truth.spacing
    # One slice has outlines, not surfaces.
    flat = [shape.index(1)] if len(shape) == 3 and 1 in shape else []
    values = np.zeros((2, match.classes))
    values[0] = math.hypot(*np.delete(np.multiply(shape, spacing), flat))
    if (true * predicted)[1:].any():
        box = match.runs.box((match.true_ids > 0) | (match.predicted_ids > 0))
        dtype = np.min_scalar_type(match.classes)
        prediction, truth = (
            np.atleast_2d(match.runs.expand(ids.clip(0).astype(dtype))[box].squeeze(tuple(flat)))
            for ids in (match.predicted_ids, match.true_ids)
        )
        steps = (1.0, *np.delete(spacing, flat))[-truth.ndim :]
        found = compare_surfaces(prediction, truth, steps, match.tolerance)
        for label, (distance, share) in found.items():
            values[:, label] = distance, 100 * share
    return _of_case(true, predicted, *values)


def _of_case(true: Doubles, predicted: Doubles, *values: Doubles) -> Doubles:
    """Put two rows before one case's values: is the class in the truth, and is it in either mask?

    Class 0 is the background, and is not scored.
    """
    is_scored = (true + predicted > 0) & (np.arange(len(true)) > 0)
    return np.array([true > 0, is_scored, *values]) * is_scored


def _rim(labels: Integers) -> Bools:
    return rim(labels, max(1, round(RIM_DEPTH * math.hypot(*labels.shape))))
