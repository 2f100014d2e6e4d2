"""Figures for a set of images, and whether two sets of predictions really differ."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from spcrf._shared.checks import check_name
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import Doubles, Integers
from spcrf.metrics.conventions import check_conventions, check_unpredicted, remedy_for_ids_beyond
from spcrf.metrics.figures import FIGURES, MEAN_RULES, find_figure
from spcrf.metrics.measures import Measure, Trimap, areas
from spcrf.metrics.readings import Agreement
from spcrf.metrics.scorer import Counts, Scorer

RESAMPLES = 2000
_RESAMPLES_AT_ONCE = 100


def _figure(name: str, doc: str) -> float:
    return cast(float, property(lambda self: self[name], doc=doc))


class Evaluation:
    """The scores of a set of predictions, in percent, from counts pooled over all images.

    ``result["mean_iou"]`` gives any figure by its name in `spcrf.metrics.FIGURES`.
    """

    global_accuracy = _figure("global", "The share of labelled pixels that are right.")
    average_accuracy = _figure("average", "The same for each class, averaged.")
    mean_iou = _figure("mean_iou", "Intersection over union, averaged over classes.")
    trimap_iou = _figure("trimap_iou", "Mean IoU of the pixels less than 5 from a true boundary.")
    boundary_iou = _figure("boundary_iou", "Mean IoU of rims that are 2% of the diagonal deep.")
    boundary_f = _figure("boundary_f", "Mean F-score of contours, within 0.8% of the diagonal.")
    dice = _figure("dice", "Dice of each case and class but 0, averaged over cases, then classes.")
    hd95 = _figure("hd95", "Likewise the 95th-percentile Hausdorff distance, in spacing's unit.")
    surface_dice = _figure("surface_dice", "Likewise the share of surface within the tolerance.")

    def __init__(
        self, scorer: Scorer, images: Iterable[Counts] = (), mean_over: str = "truth"
    ) -> None:
        check_name("`mean_over=`", mean_over, MEAN_RULES)
        self.scorer = scorer
        self.mean_over = mean_over
        self.images: list[Counts] = []
        self._pairs: Counter[tuple[int, int]] = Counter()
        self._true_ids: list[tuple[int, ...]] = []
        self._pooled: dict[Measure, Doubles] = {}
        for counts in images:
            self.add(counts)

    def add(self, counts: Counts) -> None:
        """Take in one more image."""
        self._pooled.clear()
        vars(self).pop("confusion", None)
        self._pairs.update(counts.pairs)
        self._true_ids.append(tuple({true for true, _ in counts.pairs}))
        self.images.append(replace(counts, pairs={}))

    def check(
        self, names: Sequence[object] = (), others: Iterable["Evaluation"] = ()
    ) -> str | None:
        """Refuse a set whose figures would mislead, and return any lesser doubt.

        `names` are the true masks', and `others` are further predictions for them.
        """
        if not (self.images and self.true_pixels.any()):
            raise InputError(
                f"none of the {len(self.images)} true masks has a labelled pixel; "
                "check `void=`, and any class colours or label map"
            )
        agreement, classes = (
            Agreement(self.scorer, self._pairs, self._true_ids),
            self.scorer.classes,
        )
        check_conventions(agreement)
        if classes and (last := int(np.flatnonzero(self.true_pixels)[-1])) >= classes:
            place = next(n for n, image in enumerate(self.images) if last in image.classes)
            raise OpenQuestion(
                f"{names[place] if names else f'the truth of image {place}'} holds the id {last}, "
                f"but there are {classes} classes; {remedy_for_ids_beyond(agreement, classes)}",
                "label_map",
            )
        return check_unpredicted(agreement, {said for each in others for _, said in each._pairs})

    def __getitem__(self, name: str) -> float:
        figure = find_figure(name)
        return float(figure.mean(self._sums(self._measure(name)), self.mean_over))

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={self[name]:.2f}" for name in self.scorer.figures)
        return f"Evaluation({figures}, images={len(self.images)})"

    @functools.cached_property
    def confusion(self) -> Counter[tuple[int, int]]:
        """The pixels of each (true, predicted) pair of classes, if `confusion=` asked for them."""
        confusion: Counter[tuple[int, int]] = Counter()
        if self.scorer.confusion:
            count = len(self.true_pixels)
            classes = self.scorer.classes_of({true for true, _ in self._pairs})
            for (true, predicted), pixels in self._pairs.items():
                is_class = predicted != self.scorer.void and 0 <= predicted < count
                if is_class and classes[true] >= 0:
                    confusion[classes[true], predicted] += pixels
        return confusion

    @property
    def trimap_curve(self) -> dict[int, float]:
        """Trimap IoU by the width of the band."""
        iou = FIGURES["trimap_iou"]
        widths = sorted(each.width for each in self.scorer.measures if isinstance(each, Trimap))
        return {w: float(iou.mean(self._sums(Trimap(w)), self.mean_over)) for w in widths}

    @property
    def true_pixels(self) -> Integers:
        """(C,) how many pixels the truth gives to each class."""
        return self._sums(areas)[0].astype(np.int64)

    @property
    def predicted_pixels(self) -> Integers:
        """(C,) how many of the labelled pixels the predictions give to each class."""
        return self._sums(areas)[1].astype(np.int64)

    def per_class(self, name: str = "mean_iou") -> Doubles:
        """Return (C,) values of a figure by class id, NaN where it is undefined."""
        return find_figure(name).per_class(self._sums(self._measure(name)))

    def per_image(self, name: str = "mean_iou") -> Doubles:
        """Return (N,) values of a figure for each image alone. Their mean is not the pooled one."""
        figure, index = find_figure(name), self.scorer.measures.index(self._measure(name))
        return np.array([figure.mean(image.rows[index], self.mean_over) for image in self.images])

    def per_image_and_class(self, name: str = "mean_iou") -> Doubles:
        """Return (N, C) values of a figure, NaN where it is undefined."""
        figure, index = find_figure(name), self.scorer.measures.index(self._measure(name))
        table = np.full((len(self.images), len(self.true_pixels)), np.nan)
        for row, image in zip(table, self.images, strict=True):
            row[image.classes] = figure.per_class(image.rows[index])
        return table

    def resampled(self, name: str) -> Doubles:
        """Return a figure on bootstrap samples of the images, the same samples in every call."""
        from scipy import sparse

        figure, count = find_figure(name), len(self.images)
        ids, rows = self._entries(self._measure(name))
        present, columns = np.unique(ids, return_inverse=True)
        starts = np.cumsum([0, *(len(image.classes) for image in self.images)])
        tables = [sparse.csr_array((row, columns, starts), (count, len(present))) for row in rows]
        random = np.random.default_rng(0)
        values = []
        for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
            draws = random.integers(count, size=(_RESAMPLES_AT_ONCE, count))
            draws += count * np.arange(_RESAMPLES_AT_ONCE)[:, None]
            repeats = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
            values.append(figure.mean(np.array([repeats @ t for t in tables]), self.mean_over))
        return np.concatenate(values)

    def _measure(self, name: str) -> Measure:
        measure = find_figure(name).measure
        if measure not in self.scorer.measures:
            raise InputError(f"{name} was not computed: name it in `figures=`")
        return measure

    def _entries(self, measure: Measure) -> tuple[Integers, Doubles]:
        """Return the ids and the rows of every image, end to end."""
        index = self.scorer.measures.index(measure)
        ids = np.concatenate([image.classes for image in self.images])
        return ids, np.hstack([image.rows[index] for image in self.images], dtype=np.float64)

    def _sums(self, measure: Measure) -> Doubles:
        if measure not in self._pooled:
            ids, rows = self._entries(measure)
            sums = [np.bincount(ids, row, self.scorer.classes or 0) for row in rows]
            self._pooled[measure] = np.array(sums)
        return self._pooled[measure]


class Difference(NamedTuple):
    """A change in a figure, with the ends of its confidence interval."""

    change: float
    low: float
    high: float


def compare(
    before: Evaluation, after: Evaluation, figure: str = "mean_iou", *, confidence: float = 0.95
) -> Difference:
    """Return the change in a figure between two sets of predictions for the same images.

    The interval is a paired bootstrap's: images are drawn with replacement, the same ones for
    both sets, and the figure is pooled anew for each draw. It is widened as Student's t is, which
    matters below about 30 images, and is NaN for one.
    """
    if len(before.images) != len(after.images):
        raise InputError(
            f"one evaluation has {len(before.images)} images and the other {len(after.images)}; "
            "compare predictions for the same images, in the same order"
        )
    if not 0 < confidence < 1:
        raise InputError(f"`confidence=` must lie between 0 and 1, not {confidence}")
    change = after[figure] - before[figure]
    if len(before.images) < 2 or np.isnan(change):
        return Difference(change, np.nan, np.nan)
    changes = after.resampled(figure) - before.resampled(figure)
    ends = np.nanquantile(changes, [(1 - confidence) / 2, (1 + confidence) / 2])
    # With few images the change itself can be an end, so the interval widens from its middle.
    low, high = ends.mean() + (ends - ends.mean()) * _widening(len(before.images), confidence)
    return Difference(change, float(low), float(high))


def _widening(images: int, confidence: float) -> float:
    """Return by how much a bootstrap interval is too narrow for a sample of this size."""
    from scipy.special import ndtri, stdtrit

    level = (1 + confidence) / 2
    return (images / (images - 1)) ** 0.5 * stdtrit(images - 1, level) / ndtri(level)
