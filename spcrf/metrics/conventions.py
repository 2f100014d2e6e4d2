"""Tell when a truth and its predictions give their numbers different meanings.

A score would then mislead. Poor predictions are no such sign: it takes ids that no list of classes
would have, or another reading under which the same predictions fit far better.
"""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from spcrf._shared.errors import OpenQuestion
from spcrf.metrics.label_maps import NAMED_MAPS, spell_label_map
from spcrf.metrics.labels import LARGEST_ID, UNLABELLED
from spcrf.metrics.scorer import Scorer
from spcrf.metrics.shades import (
    FEW_IMAGES,
    MANY_SHADES,
    WHITE,
    are_levels,
    has_many_shades,
    is_black_and_white,
)

FEW_PIXELS = 20  # in fewer, any fit can occur by chance
GOOD_IOU = 0.25  # what a class must reach to speak for a reading
FAR_BETTER = 3  # times the mean IoU; half of that will do if the ids then match one for one

_KEEP = 'or `label_map="same"` to score the ids as they are'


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

    def check(self) -> None:
        """Raise an `OpenQuestion` that names the remedy, if the two follow other conventions."""
        scorer = self.scorer
        if scorer.label_map is None and not scorer.two_tone:
            self._check_shades()
            self._check_levels()
        self._check_predicted_shades()
        if scorer.label_map in (None, "same") and scorer.guesses_void:
            self._check_void()
        if readings := list(filter(self._fits_far_better, self._readings())):
            best = max(readings, key=self._fit)
            is_void_a_class = scorer.void != WHITE and 0 <= scorer.void in best.classes.values()
            remedy = best.remedy + " in place of `void=`" * is_void_a_class
            raise OpenQuestion(f"{best.cause}; {remedy}, {_KEEP}", "label_map")
        is_predicted = scorer.void in self.predicted and 0 <= scorer.void < max(
            self.said, default=0
        )
        if is_predicted and scorer.void != WHITE and scorer.label_map not in (None, "same"):
            raise OpenQuestion(
                f"`void={scorer.void}` would also leave out the predictions' class {scorer.void}; "
                "leave it out, and let `label_map=` say which of the truth's ids are void",
                "void",
            )

    def remedy_for_ids_beyond(self, classes: int) -> str:
        """Advise on a truth with more ids than there are classes, where no reading stands out."""
        beyond = [each for each in self.ids if self.present[each] >= classes]
        if self.scorer.label_map is not None:
            return "map it to a class or to void in `label_map=`"
        if classes == 19 and beyond != [19] and beyond[-1] <= 33:
            return 'give `label_map="cityscapes"` if these are Cityscapes\' labelIds'
        shift = 'give `label_map="ade20k"` if its ids are one higher, with 0 for unlabelled'
        if beyond == [classes] and (0 not in self.ids or classes == 150):
            return shift
        void = f"give `void={beyond[0]}` if it marks unlabelled pixels"
        if len(beyond) == 1 and len(self.ids) > 2:
            return f"{void}, or {shift.removeprefix('give ')}" if beyond == [classes] else void
        if len(self.ids) <= classes:
            return f"{self._renumbered(self.ids).remedy} if those are its classes"
        return "give `label_map=` the class of each of its ids"

    def check_unpredicted(self, predicted_elsewhere: Collection[int]) -> str | None:
        """Question a first or last class that may be void. Return a doubt that is only slight."""
        scorer, ids, known = self.scorer, self.ids, {*self.said, *predicted_elsewhere}
        has_void = len(ids) < len(self.true)
        if scorer.label_map is not None or not scorer.guesses_void or has_void or len(ids) < 3:
            return None
        suspect = ids[-1] if not scorer.classes and ids[-1] > max(known, default=0) else 0
        if suspect in known or suspect not in ids:
            return None
        doubt = (
            f"the truth's id {suspect} is never predicted; "
            f"give `void={suspect}` if it marks unlabelled pixels"
        )
        images = sum(suspect in each for each in self.images)
        finds_others = self._finds(self.present | {suspect: UNLABELLED})
        if finds_others and images >= max(FEW_IMAGES, len(self.images) / 2):  # no rare class, then
            raise OpenQuestion(f"{doubt}, or `void={scorer.void}` if it is a class", "void")
        return doubt

    @property
    def _is_binary(self) -> bool:
        return self.scorer.classes == 2 or (not self.scorer.classes and set(self.said) <= {0, 1})

    @property
    def _has_levels(self) -> bool:
        images = FEW_IMAGES if WHITE in self.predicted else len(self.images)
        are_ids = (self.scorer.classes or 0) > max(self.ids, default=0)
        return not are_ids and are_levels(self.ids + self.doubted, images)

    def _check_shades(self) -> None:
        """Refuse a black and white truth with grey edges, or a few stray values."""
        true, is_binary = self.true, self._is_binary
        if (self.scorer.classes and not is_binary) or are_levels(list(true), 0):
            return
        greys = true.total() - true[0] - true[WHITE] - true[UNLABELLED]
        has_strays = self.doubted and 0 < 50 * greys < min(true[0], true[WHITE])
        is_soft = has_many_shades(true) and (is_binary or 2 * true[0] >= true.total())
        if is_soft or is_black_and_white(true, is_binary) or (is_binary and has_strays):
            raise OpenQuestion(
                f"the truth is black and white with soft edges, in {len(true)} shades; "
                f'give `label_map="binary"` to cut it at 128, or `classes=` if these are ids',
                "label_map",
            )

    def _check_predicted_shades(self) -> None:
        true, predicted = len({self.present[each] for each in self.ids}), self.predicted
        is_spare = has_many_shades(predicted) and len(predicted) > 2 * (true + MANY_SHADES)
        is_grey = len(predicted) >= MANY_SHADES or is_black_and_white(predicted, len(predicted) > 3)
        if not self.scorer.classes and (is_spare or (is_grey and true <= 2)):
            raise OpenQuestion(
                f"the predictions hold {len(predicted)} values and the truth {true} classes; "
                'threshold grey score maps or read their files with `scores_are="probabilities"`, '
                "or confirm the ids with `classes=`",
                "scores_are",
            )

    def _check_levels(self) -> None:
        """Refuse a truth whose classes are grey levels, unless the predictions' are the same."""
        levels = self.ids + self.doubted
        if not self._has_levels:
            return
        cause = f"the truth holds the grey levels {', '.join(map(str, levels))} rather than ids"
        bright = self.predicted.keys() - {0, UNLABELLED}
        if not self.scorer.classes and bright.intersection(self.ids):
            return
        if self._is_binary and len(levels) > 2 and (bright or self.scorer.classes):
            edge = spell_label_map(dict.fromkeys(levels, -1) | {levels[0]: 0, levels[-1]: 1})
            remedy = f'give `label_map="binary"` to cut it at 128, or `label_map="{edge}"`'
            raise OpenQuestion(f"{cause}; {remedy} to leave the greys unscored", "label_map")
        if bright or self.doubted:
            readings = self._renumbered(levels), self._renumbered(self.ids), self._matched(levels)
            valid = [each for each in readings if self._is_valid(each)] or readings[:1]
            # Leaving a level out flatters a reading, so it must gain much.
            best = max(valid, key=lambda each: self._fit(each) * len(each.classes))
            raise OpenQuestion(f"{cause}; {best.remedy}, {_KEEP}", "label_map")

    def _check_void(self) -> None:
        """Refuse to leave out, by default, pixels that may well be a class."""
        ids, classes = self.ids, self.scorer.classes
        keep = f"or `void={self.scorer.void}` if it marks unlabelled pixels"
        if not classes and LARGEST_ID in ids:
            cause, remedy = (
                f"the id {LARGEST_ID}",
                f"give `void={LARGEST_ID}` if that is unlabelled",
            )
            keep = "or `void=255` if it is a class"
        elif self.doubted == [WHITE] and ids in ([0], [1]):
            cause = f"only two values, {ids[0]} and 255, as for two classes"
            remedy = 'give `label_map="binary"` if 255 is class 1'
        elif self.doubted == [WHITE] and ids == [0, 1] and self._is_binary and self._mixes_whites():
            cause = "masks of 0 and 1, and others of 0 and 255"
            remedy = 'give `label_map="0:0,1:1,255:1"` if 255 is class 1 too'
        elif self.doubted == [WHITE] and (self._has_levels or max(ids) > WHITE):
            cause, remedy = "grey levels, or ids beyond 255", "give `void=None` if 255 is a class"
        elif classes and UNLABELLED in self.true and (ids == [0] or self._lacks_a_color()):
            cause = "unlabelled pixels, and lacks a class"
            remedy = "check that the colours in `classes=` are exactly those of the masks"
            keep = f"or give `void={self.scorer.void}` if these pixels are not to be scored"
        else:
            return
        raise OpenQuestion(f"the truth holds {cause}; {remedy}, {keep}", "void")

    def _mixes_whites(self) -> bool:
        whites = [ids for ids in self.images if WHITE in ids]
        is_predicted = 2 * self.pairs.get((WHITE, 1), 0) > self.true[WHITE]
        return not any(1 in ids for ids in whites) and (len(whites) > 1 or is_predicted)

    def _lacks_a_color(self) -> bool:
        absent = set(self.said) - set(self.ids)
        return any(self._overlap(UNLABELLED, each) > 0.5 for each in absent)

    def _readings(self) -> Iterator[Reading]:
        """Yield the readings that the ids allow, the well-known ones first."""
        scorer, ids, said = self.scorer, self.ids, self.said
        if scorer.two_tone or scorer.label_map == "same" or self.true.total() < FEW_PIXELS:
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
        label_ids = {new: old for old, new in NAMED_MAPS["cityscapes"].items() if new >= 0}
        if ids[-1] in label_ids and set(said) <= set(label_ids.values()):
            yield _spelled(label_ids, "it seems that the predictions hold Cityscapes' labelIds")

        # Any one image fits some table, so a table needs many images, or ids that plainly count.
        is_many = len(self.images) >= FEW_IMAGES
        if WHITE in self.predicted and are_levels(list(self.predicted), FEW_IMAGES):
            said = [*said, WHITE]
        for each in ids, ids + self.doubted:
            counts_up = len(each) == len(said) == min(each[-1], *said[-1:]) + 1 and each != said
            if counts_up and (is_many or len(each) > 2 or max(each + said) >= MANY_SHADES):
                yield _spelled(dict(zip(each, said, strict=True)))
                yield self._matched(each)
        if is_many and min(len(ids), len(said)) > 2:
            matched = self._matched(ids)
            if self._fit(matched) > 0.2 + 2 * self._fit():
                yield matched

    def _renumbered(self, ids: Sequence[int]) -> Reading:
        return _spelled({each: place for place, each in enumerate(ids)})

    def _matched(self, ids: Sequence[int]) -> Reading:
        """Give each id a class of its own: the one that it overlaps most, if that is still free."""
        classes: dict[int, int] = {}
        free, wanted = set(self.said), set(ids)
        for true, predicted in sorted(self.pairs, key=lambda pair: -self._overlap(*pair)):
            if true in wanted and true not in classes and predicted in free:
                classes[true] = predicted
                free.remove(predicted)
        taken = set(classes.values())
        spare = (each for each in itertools.count() if each not in taken)
        return _spelled({each: classes[each] if each in classes else next(spare) for each in ids})

    def _overlap(self, true: int, predicted: int) -> float:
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

    def _fit(self, reading: Reading | None = None) -> float:
        return fmean(self._ious(reading.classes if reading else self.present).values() or [0])

    def _finds(self, classes: Mapping[int, int]) -> bool:
        """Whether several classes are predicted well. A blank mask fits one."""
        return sum(iou >= GOOD_IOU for iou in self._ious(classes).values()) > 1

    def _is_valid(self, reading: Reading) -> bool:
        return max(reading.classes.values(), default=0) < (self.scorer.classes or LARGEST_ID + 1)

    def _fits_far_better(self, reading: Reading) -> bool:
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
            self._is_valid(reading)
            and sum(iou >= GOOD_IOU for iou in new) >= witnesses
            and fmean(new) > max(0.1, FAR_BETTER / (1 + lines_up) * fmean(old))
        )


def _spelled(
    classes: Mapping[int, int],
    cause: str = "it seems that the truth numbers its classes differently",
) -> Reading:
    remedy = f'give `label_map="{spell_label_map(classes)}"`'
    return Reading(classes, cause, remedy + " with `void=None`" * (WHITE in classes.values()))
