"""Label maps, which translate the truth's ids into the predictions' classes."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import Integers
from spcrf.metrics.labels import LARGEST_ID, UNLABELLED

_LINE = (
    r"(?:(?P<first>-?\d+)(?:\.0|(?:-|\.\.)(?P<last>\d+))?|\*)\s*-?[\s,;:|=>→]+"
    r"(?:(?P<new>-?\d+)(?:\.0)?|void|ignore)(?:[\s,;:|=]+(?:#.*|\D*))?"
)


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

    def __init__(self, pairs: Mapping[int, int], void: int | None) -> None:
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
