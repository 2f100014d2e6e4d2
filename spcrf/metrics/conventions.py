"""Tell when a truth and its predictions give their numbers different meanings.

A score would then mislead. Poor predictions are no such sign: it takes ids that no list of classes
would have, or another reading under which the same predictions fit far better.
"""

from collections.abc import Collection

from spcrf._shared.errors import OpenQuestion
from spcrf.metrics.label_maps import CITYSCAPES, spell_label_map
from spcrf.metrics.labels import LARGEST_ID, UNLABELLED
from spcrf.metrics.readings import FEW_IMAGES, Agreement
from spcrf.metrics.shades import (
    MANY_SHADES,
    WHITE,
    are_levels,
    has_many_shades,
    is_black_and_white,
)

_KEEP = 'or `label_map="same"` to score the ids as they are'


def check_conventions(seen: Agreement) -> None:
    """Raise an `OpenQuestion` that names the remedy, if the two follow other conventions."""
    scorer = seen.scorer
    if scorer.label_map is None and not scorer.white:
        _check_shades(seen)
        _check_levels(seen)
        _check_ignored_ids(seen)
    _check_predicted_shades(seen)
    if scorer.label_map in (None, "same") and scorer.guesses_void:
        _check_void(seen)
    if readings := list(filter(seen.fits_far_better, seen.readings())):
        best = max(readings, key=seen.fit)
        is_void_a_class = scorer.void != WHITE and 0 <= scorer.void in best.classes.values()
        remedy = best.remedy + " in place of `void=`" * is_void_a_class
        raise OpenQuestion(f"{best.cause}; {remedy}, {_KEEP}", "label_map")
    is_predicted = scorer.void in seen.predicted and 0 <= scorer.void < max(seen.said, default=0)
    if is_predicted and scorer.void != WHITE and scorer.label_map not in (None, "same"):
        raise OpenQuestion(
            f"`void={scorer.void}` would also leave out the predictions' class {scorer.void}; "
            "leave it out, and let `label_map=` say which of the truth's ids are void",
            "void",
        )


def remedy_for_ids_beyond(seen: Agreement, classes: int) -> str:
    """Advise on a truth with more ids than there are classes, where no reading stands out."""
    beyond = [each for each in seen.ids if seen.present[each] >= classes]
    if seen.scorer.label_map is not None:
        return "map it to a class or to void in `label_map=`"
    if classes == 19 and beyond != [19] and beyond[-1] <= 33:
        return 'give `label_map="cityscapes"` if these are Cityscapes\' labelIds'
    shift = 'give `label_map="ade20k"` if its ids are one higher, with 0 for unlabelled'
    if beyond == [classes] and (0 not in seen.ids or classes == 150):
        return shift
    void = f"give `void={beyond[0]}` if it marks unlabelled pixels"
    if len(beyond) == 1 and len(seen.ids) > 2:
        return f"{void}, or {shift.removeprefix('give ')}" if beyond == [classes] else void
    if len(seen.ids) <= classes:
        return f"{seen.renumbered(seen.ids).remedy} if those are its classes"
    return "give `label_map=` the class of each of its ids"


def check_unpredicted(seen: Agreement, predicted_elsewhere: Collection[int]) -> str | None:
    """Question a first or last class that may be void. Return a doubt that is only slight."""
    scorer, ids, known = seen.scorer, seen.ids, {*seen.said, *predicted_elsewhere}
    has_void = len(ids) < len(seen.true)
    if scorer.label_map is not None or not scorer.guesses_void or has_void or len(ids) < 3:
        return None
    suspect = ids[-1] if not scorer.classes and ids[-1] > max(known, default=0) else 0
    if suspect in known or suspect not in ids:
        return None
    doubt = (
        f"the truth's id {suspect} is never predicted; "
        f"give `void={suspect}` if it marks unlabelled pixels"
    )
    images = sum(suspect in each for each in seen.images)
    finds_others = seen.finds(seen.present | {suspect: UNLABELLED})
    if finds_others and images >= max(FEW_IMAGES, len(seen.images) / 2):  # no rare class, then
        raise OpenQuestion(f"{doubt}, or `void={scorer.void}` if it is a class", "void")
    return doubt


def _check_shades(seen: Agreement) -> None:
    """Refuse a black and white truth with grey edges, or a few stray values."""
    true, is_binary = seen.true, seen.is_binary
    if (seen.scorer.classes and not is_binary) or are_levels(true):
        return
    greys = true.total() - true[0] - true[WHITE] - true[UNLABELLED]
    has_strays = seen.doubted and 0 < 50 * greys < min(true[0], true[WHITE])
    is_soft = has_many_shades(true) and (is_binary or 2 * true[0] >= true.total())
    is_deep = (
        is_binary
        and len(true) > 3
        and 2 * (true[0] + true[LARGEST_ID]) > true.total()
        and LARGEST_ID in true
    )
    if is_soft or is_deep or is_black_and_white(true, is_binary) or (is_binary and has_strays):
        cut = "0-32767:0,32768-65535:1" if is_deep else "binary"
        raise OpenQuestion(
            f"the truth is black and white with soft edges, in {len(true)} shades; "
            f'give `label_map="{cut}"` to cut it halfway, or `classes=` if these are ids',
            "label_map",
        )


def _check_predicted_shades(seen: Agreement) -> None:
    true, predicted = len({seen.present[each] for each in seen.ids}), seen.predicted
    is_spare = has_many_shades(predicted) and len(predicted) > 2 * (true + MANY_SHADES)
    is_grey = len(predicted) >= MANY_SHADES or is_black_and_white(predicted, len(predicted) > 3)
    if not seen.scorer.classes and (is_spare or (is_grey and true <= 2)):
        raise OpenQuestion(
            f"the predictions hold {len(predicted)} values and the truth {true} classes; "
            'threshold grey score maps or read their files with `scores_are="probabilities"`, '
            "or confirm the ids with `classes=`",
            "scores_are",
        )


def _check_levels(seen: Agreement) -> None:
    """Refuse a truth whose classes are grey levels, unless the predictions' are the same."""
    levels = seen.ids + seen.doubted
    if not seen.has_levels:
        return
    cause = f"the truth holds the grey levels {', '.join(map(str, levels))} rather than ids"
    bright = seen.predicted.keys() - {0, UNLABELLED}
    if not seen.scorer.classes and bright.intersection(seen.ids):
        return
    if seen.is_binary and len(levels) > 2 and (bright or seen.scorer.classes):
        edge = spell_label_map(dict.fromkeys(levels, -1) | {levels[0]: 0, levels[-1]: 1})
        remedy = f'give `label_map="binary"` to cut it at 128, or `label_map="{edge}"`'
        raise OpenQuestion(f"{cause}; {remedy} to leave the greys unscored", "label_map")
    if bright or seen.doubted:
        readings = seen.renumbered(levels), seen.renumbered(seen.ids), seen.matched(levels)
        valid = [each for each in readings if seen.is_valid(each)] or readings[:1]
        # Leaving a level out flatters a reading, so it must gain much.
        best = max(valid, key=lambda each: seen.fit(each) * len(each.classes))
        raise OpenQuestion(f"{cause}; {best.remedy}, {_KEEP}", "label_map")


def _check_ignored_ids(seen: Agreement) -> None:
    """Refuse to count the ids that Cityscapes ignores, where both sides hold its labelIds."""
    said = set(seen.said)
    if (
        len(said) > 4
        and said <= set(CITYSCAPES)
        and seen.ids[-1] <= 33
        and set(seen.ids) - set(CITYSCAPES)
    ):
        scored = {each: each for each in CITYSCAPES}
        if seen.finds(scored):
            raise OpenQuestion(
                "it seems that both sides hold Cityscapes' labelIds, of which only 19 count; "
                f'give `label_map="{spell_label_map(scored)},*:void"`, {_KEEP}',
                "label_map",
            )


def _check_void(seen: Agreement) -> None:
    """Refuse to leave out, by default, pixels that may well be a class."""
    ids, classes = seen.ids, seen.scorer.classes
    keep = f"or `void={seen.scorer.void}` if it marks unlabelled pixels"
    if not classes and LARGEST_ID in ids:
        cause, remedy = (
            f"the id {LARGEST_ID}",
            f"give `void={LARGEST_ID}` if that is unlabelled",
        )
        keep = "or `void=255` if it is a class"
    elif seen.doubted == [WHITE] and ids in ([0], [1]):
        cause = f"only two values, {ids[0]} and 255, as for two classes"
        remedy = 'give `label_map="binary"` if 255 is class 1'
    elif seen.doubted == [WHITE] and ids == [0, 1] and seen.is_binary and _mixes_whites(seen):
        cause = "masks of 0 and 1, and others of 0 and 255"
        remedy = 'give `label_map="0:0,1:1,255:1"` if 255 is class 1 too'
    elif seen.doubted == [WHITE] and (seen.has_levels or max(ids) > WHITE):
        cause, remedy = "grey levels, or ids beyond 255", "give `void=None` if 255 is a class"
    elif classes and UNLABELLED in seen.true and (ids == [0] or _lacks_a_color(seen)):
        cause = "unlabelled pixels, and lacks a class"
        remedy = "check that the colours in `classes=` are exactly those of the masks"
        keep = f"or give `void={seen.scorer.void}` if these pixels are not to be scored"
    else:
        return
    raise OpenQuestion(f"the truth holds {cause}; {remedy}, {keep}", "void")


def _mixes_whites(seen: Agreement) -> bool:
    whites = [ids for ids in seen.images if WHITE in ids]
    is_predicted = 2 * seen.pairs.get((WHITE, 1), 0) > seen.true[WHITE]
    return not any(1 in ids for ids in whites) and (len(whites) > 1 or is_predicted)


def _lacks_a_color(seen: Agreement) -> bool:
    absent = set(seen.said) - set(seen.ids)
    return any(seen.overlap(UNLABELLED, each) > 0.5 for each in absent)
