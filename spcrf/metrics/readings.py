"""Other ways to read a truth's ids, and how well the same predictions fit each."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from spcrf.metrics.label_maps import CITYSCAPES, NAMED_MAPS, spell_label_map
from spcrf.metrics.labels import LARGEST_ID, UNLABELLED
from spcrf.metrics.scorer import Scorer
from spcrf.metrics.shades import (
    MANY_SHADES,
    WHITE,
    are_levels,
)

FEW_IMAGES, FEW_PIXELS = 8, 20  # in fewer, any ids and any fit can occur by chance
GOOD_IOU = 0.25  # what a class must reach to speak for a reading
FAR_BETTER = 3  # times the mean IoU; half of that will do if the ids then match one for one


class Reading(NamedTuple):
    """A class, or -1, for each of the truth's ids; the cause, and the options that select it."""

    classes: Mapping[int, int]
    cause: str
    remedy: str


class Agreement:
    """A set's pixels by (true, predicted) id, as they are stored, and each true mask's ids."""

    def __init__(
        self,
        scorer: Scorer,
        pairs: Mapping[tuple[int, int], int],
        images: Sequence[Collection[int]],
    ) -> None:
        self.scorer, self.pairs, self.images = scorer, pairs, images
        self.true: Counter[int] = Counter()
        self.predicted: Counter[int] = Counter()
        for (true, predicted), pixels in pairs.items():
            self.true[true] += pixels
            self.predicted[predicted] += pixels
        self.present = scorer.classes_of(self.true)
        self.ids = sorted(each for each in self.true if self.present[each] >= 0)
        self.said = sorted(self.predicted.keys() - {scorer.void, UNLABELLED})
        # The void id, if the truth holds it and nobody has said that it is void.
        self.doubted = [scorer.void] * (scorer.guesses_void and scorer.void in self.true)

    @property
    def is_binary(self) -> bool:
        return self.scorer.classes == 2 or (not self.scorer.classes and set(self.said) <= {0, 1})

    @property
    def has_levels(self) -> bool:
        recur = len(self.images) > 1 and all(len(ids) == len(self.true) for ids in self.images)
        is_no_chance = recur or WHITE in self.predicted or len(self.images) >= FEW_IMAGES
        are_ids = (self.scorer.classes or 0) > max(self.ids, default=0)
        return not are_ids and are_levels(self.ids + self.doubted, is_no_chance)

    def readings(self) -> Iterator[Reading]:
        """Yield the readings that the ids allow, the well-known ones first."""
        scorer, ids, said = self.scorer, self.ids, self.said
        if scorer.white or scorer.label_map == "same" or self.true.total() < FEW_PIXELS:
            return
        if scorer.label_map is not None:
            stored = {each: each for each in self.true if each != scorer.void}
            yield Reading(stored, "the truth fits far better as it is", "leave out `label_map=`")
            return
        for name, cause, is_possible in (
            ("cityscapes", "the truth holds Cityscapes' labelIds", ids[-1] <= 33),
            ("ade20k", "the truth's ids are one higher, with 0 for unlabelled", ids[-1] < WHITE),
            ("plus-one", "the truth's ids are one lower", ids[-1] < WHITE - 1 and 0 not in said),
        ):
            if is_possible:
                classes = {each: NAMED_MAPS[name][each] for each in ids}
                yield Reading(classes, f"it seems that {cause}", f'give `label_map="{name}"`')
        label_ids = dict(enumerate(CITYSCAPES))
        if ids[-1] in label_ids and set(said) <= set(CITYSCAPES):
            yield _spelled(label_ids, "it seems that the predictions hold Cityscapes' labelIds")

        # Any one image fits some table, so a table needs many images, or ids that plainly count.
        is_many = len(self.images) >= FEW_IMAGES
        if WHITE in self.predicted and are_levels(self.predicted, is_no_chance=True):
            said = [*said, WHITE]
        for each in ids, ids + self.doubted:
            counts_up = len(each) == len(said) == min(each[-1], *said[-1:]) + 1 and each != said
            if counts_up and (is_many or len(each) > 2 or max(each + said) >= MANY_SHADES):
                yield _spelled(dict(zip(each, said, strict=True)))
                yield self.matched(each)
        if is_many and min(len(ids), len(said)) > 2:
            matched = self.matched(ids)
            if self.fit(matched) > 0.2 + 2 * self.fit():
                yield matched

    def renumbered(self, ids: Sequence[int]) -> Reading:
        return _spelled({each: place for place, each in enumerate(ids)})

    def matched(self, ids: Sequence[int]) -> Reading:
        """Give each id a class of its own: the one that it overlaps most, if that is still free."""
        classes: dict[int, int] = {}
        free, wanted = set(self.said), set(ids)
        for true, predicted in sorted(self.pairs, key=lambda pair: -self.overlap(*pair)):
            if true in wanted and true not in classes and predicted in free:
                classes[true] = predicted
                free.remove(predicted)
        taken = set(classes.values())
        spare = (each for each in itertools.count() if each not in taken)
        return _spelled({each: classes[each] if each in classes else next(spare) for each in ids})

    def overlap(self, true: int, predicted: int) -> float:
        both = self.pairs.get((true, predicted), 0)
        return both / (self.true[true] + self.predicted[predicted] - both)

    def _ious(self, classes: Mapping[int, int]) -> dict[int, float]:
        """Return the IoU of each id's class, for the ids that have one."""
        hits: Counter[int] = Counter()
        unions: Counter[int] = Counter()
        for (stored, predicted), pixels in self.pairs.items():
            if (true := classes.get(stored, UNLABELLED)) >= 0:
                unions[true] += pixels
                (hits if true == predicted else unions)[predicted] += pixels
        scored = (each for each in self.true if classes.get(each, UNLABELLED) >= 0)
        return {each: hits[classes[each]] / unions[classes[each]] for each in scored}

    def fit(self, reading: Reading | None = None) -> float:
        return fmean(self._ious(reading.classes if reading else self.present).values() or [0])

    def finds(self, classes: Mapping[int, int]) -> bool:
        """Whether several classes are predicted well. A blank mask fits one."""
        return sum(iou >= GOOD_IOU for iou in self._ious(classes).values()) > 1

    def is_valid(self, reading: Reading) -> bool:
        return max(reading.classes.values(), default=0) < (self.scorer.classes or LARGEST_ID + 1)

    def fits_far_better(self, reading: Reading) -> bool:
        """Judge a reading by the ids whose class it changes."""
        changed = [
            each for each in self.true if reading.classes.get(each, -1) != self.present[each]
        ]
        old, new = (
            [ious[each] for each in changed if each in ious] or [0]
            for ious in map(self._ious, (self.present, reading.classes))
        )
        was, now = (
            {each.get(true, -1) for true in self.true} - {-1}
            for each in (self.present, reading.classes)
        )
        lines_up = len(now) > 1 and was != now and now - {self.scorer.void} == set(self.said)
        # One class alone is no witness, since a blank mask fits it, unless it is the only change.
        witnesses = 1 if lines_up and len(changed) == 1 else 2
        return (
            self.is_valid(reading)
            and sum(iou >= GOOD_IOU for iou in new) >= witnesses
            and fmean(new) > max(0.1, FAR_BETTER / (1 + lines_up) * fmean(old))
        )


def _spelled(
    classes: Mapping[int, int],
    cause: str = "it seems that the truth numbers its classes differently",
) -> Reading:
    remedy = f'give `label_map="{spell_label_map(classes)}"`'
    return Reading(classes, cause, remedy + " with `void=None`" * (WHITE in classes.values()))
