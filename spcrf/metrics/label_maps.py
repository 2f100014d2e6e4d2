"""Label maps, which translate the truth's ids into the predictions' classes."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from spcrf._shared.checks import check_name
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import Integers
from spcrf.metrics.labels import LARGEST_ID, UNLABELLED

# The labelIds of Cityscapes' 19 classes, in the order of their trainIds.
CITYSCAPES = 7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33
NAMED_MAPS = {
    "cityscapes": {old: CITYSCAPES.index(old) if old in CITYSCAPES else -1 for old in range(34)},
    "ade20k": {old: old - 1 for old in range(255)},
    "plus-one": {old: old + 1 for old in range(254)},
    "binary": {old: int(old >= 128) for old in range(256)},
}
MAP_NAMES = (*NAMED_MAPS, "same")  # which vouches for the ids as they are

LabelMapSource = Mapping[int, int] | str

_LINE = (
    r"(?:(?P<first>-?\d+)(?:\.0|(?:-|\.\.)(?P<last>\d+))?|\*)\s*-?[\s,;:|=>→]+"
    r"(?:(?P<new>-?\d+)(?:\.0)?|void|ignore)(?:[\s,;:|=]+(?:#.*|\D*))?"
)


def spell_label_map(pairs: Mapping[int, int]) -> str:
    """Return a map as one word that `label_map=` takes, such as ``0:void,7:0``."""
    return ",".join(f"{old}:{new if new >= 0 else 'void'}" for old, new in sorted(pairs.items()))


def parse_label_map(lines: Iterable[str]) -> dict[int, int]:
    """Read lines of "TRUTH_ID CLASS_ID". The first may be a range or *, the second "void"."""
    pairs: dict[int, int] = {}
    rest: dict[int, int] = {}
    for number, line in enumerate(map(str.lower, lines), 1):
        if not line or not (pairs or re.search(r"(?<!\w)\d|\*", line)):  # a title or a header
            if re.match(r"(train|new|to|target)\S*?\W+(id|old|from|source|label)", line):
                raise InputError(f"line {number}: put the column of the truth's own ids first")
            continue
        if not (match := re.fullmatch(_LINE, line)):
            raise InputError(
                f"line {number}: expected an id in the truth and then its class, "
                f"as in '7 0' or '0 void', but found {line!r}"
            )
        new = int(match["new"] or UNLABELLED)
        if not match["first"]:
            rest = dict.fromkeys(range(LARGEST_ID + 1), new)
            continue
        first, last = int(match["first"]), int(match["last"] or match["first"])
        if not UNLABELLED <= first <= last <= LARGEST_ID:
            raise InputError(f"line {number}: ids must run upwards, within 0 to {LARGEST_ID}")
        for old in range(first, last + 1):
            if pairs.setdefault(old, new) != new:
                raise InputError(f"line {number}: {old} is mapped twice; keep one line")
    if not pairs:
        raise InputError("maps no ids; write lines such as '7 0' or '0 void'")
    return rest | pairs


class LabelMap:
    """Translate the truth's ids into classes. The void id may be left out; no other may."""

    _MISSING = -2

    def __init__(self, pairs: LabelMapSource, void: int | None) -> None:
        if isinstance(pairs, str):
            if ":" not in pairs:
                check_name("label map", pairs, MAP_NAMES)
            pairs = NAMED_MAPS.get(pairs) or parse_label_map(map(str.strip, pairs.split(",")))
        old = np.fromiter(pairs.keys(), np.int64)
        new = np.fromiter(pairs.values(), np.int64)
        if max(old.max(initial=0), new.max(initial=0)) > LARGEST_ID:
            raise InputError(f"`label_map=` goes beyond the largest class id, {LARGEST_ID}")
        self._table = np.full(LARGEST_ID + 2, self._MISSING, np.int32)
        self._table[UNLABELLED] = UNLABELLED
        if void is not None:
            self._table[max(void, UNLABELLED)] = UNLABELLED
        self._table[old[old >= 0]] = np.maximum(new[old >= 0], UNLABELLED)

    def __call__(self, labels: Integers) -> Integers:
        mapped = self._table.take(labels)
        if mapped.min() == self._MISSING:
            raise OpenQuestion(
                f"the truth holds the id {labels[mapped == self._MISSING].min()}, which "
                "`label_map=` does not list; map it to a class or to void",
                "label_map",
            )
        return mapped
