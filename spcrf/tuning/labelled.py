"""Labelled images to fit something to, with some held out to judge it by."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import size_text, slabs
from spcrf._shared.errors import InputError
from spcrf._shared.threads import in_threads
from spcrf.metrics import Counts, Evaluation, Scorer
from spcrf.refining import Setup, unrefined_labels
from spcrf.tuning.trials import Sample

MIN_IMAGES = 4


class Labelled(NamedTuple):
    """Samples that `load` gives by number, as often as asked, and the `names` of their truths."""

    load: Callable[[int], Sample]
    images: int
    scorer: Scorer
    names: Sequence[object] = ()

    def split(self, held_out_share: float, jobs: int) -> tuple[list[int], list[int]]:
        """Return the numbers to hold out and the others, or refuse truths that would mislead."""
        if self.images < MIN_IMAGES:
            raise InputError(
                f"some images are held out to judge by, so it needs at least {MIN_IMAGES}, "
                f"not {self.images}; label more, ideally 50"
            )
        unrefined = in_threads(self._count_unrefined, range(self.images), jobs)
        Evaluation(self.scorer, unrefined).check(self.names)
        order = np.random.default_rng(0).permutation(self.images).tolist()
        count = max(int(held_out_share * self.images), 2)
        return sorted(order[:count]), sorted(order[count:])

    def pool(self, counts: Iterable[list[Counts]], metric: str, mean_over: str) -> list[Evaluation]:
        """Pool each candidate's counts, on which the `metric` must be defined."""
        results = [Evaluation(self.scorer, each, mean_over) for each in counts]
        if np.isnan(results[0][metric]):
            raise InputError(f"{metric} is undefined on these masks; change `metric=`")
        return results

    def _count_unrefined(self, index: int) -> Counts:
        colors, scores, truth, *_ = self.load(index)
        labels = unrefined_labels(scores, colors.shape, colors.valid)
        return self.scorer.count(labels, self.scorer.prepare(truth))


def check_sample(sample: Sample, setup: Setup) -> int | None:
    """Refuse a sample that would fail. Return the number of classes, if the scores show it."""
    if sample.truth.shape != sample.colors.shape:
        raise InputError(
            f"the truth is {size_text(sample.truth.shape)} but the image is "
            f"{size_text(sample.colors.shape)}; give masks of the images' own size"
        )
    scores = sample.scores.within(sample.colors.valid)
    for rows in slabs(scores.shape[1], math.prod(scores.shape) // scores.shape[1]):
        scores[:, rows, *[slice(None)] * (len(scores.shape) - 2)]  # Reading checks the values.
    layers = None if sample.segments is None else len(sample.segments)
    setup.check(sample.colors.shape, scores.classes, layers)
    return scores.classes if scores.from_network else None


def common_classes(counts: Iterable[int | None]) -> int | None:
    """Return the number of classes that every image shows, if they agree."""
    distinct = set(counts)
    return distinct.pop() if len(distinct) == 1 else None
