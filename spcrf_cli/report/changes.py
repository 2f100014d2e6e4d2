"""How two masks of one image differ, which needs no truth."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import row_slabs
from spcrf._shared.typing import Integers
from spcrf.metrics.measures import Runs
from spcrf_cli.report.legend import Legend

MOST_VANISHED = 10  # images to name


class Change(NamedTuple):
    """The pixels of each class before and after, and how many changed. Void is not counted."""

    before: Counter[int]
    after: Counter[int]
    changed: int

    @classmethod
    def of(cls, before: Integers, after: Integers) -> "Change":
        """Compare masks in which negative ids are void."""
        return cls.total(cls._of_slab(before[rows], after[rows]) for rows in row_slabs(after))

    @classmethod
    def total(cls, changes: Iterable["Change"]) -> "Change":
        before, after, changed = Counter[int](), Counter[int](), 0
        for change in changes:
            before.update(change.before)
            after.update(change.after)
            changed += change.changed
        return cls(before, after, changed)

    @property
    def percent(self) -> float:
        """The share of the labelled pixels that changed."""
        return 100 * self.changed / max(self.after.total(), 1)

    @property
    def vanished(self) -> list[int]:
        """The classes that are gone, largest first."""
        return [label for label, _ in self.before.most_common() if label not in self.after]

    @classmethod
    def _of_slab(cls, before: Integers, after: Integers) -> "Change":
        runs = Runs(before, after)
        old, new = (mask.ravel()[runs.starts] for mask in (before, after))

        def areas(ids: Integers) -> Counter[int]:
            pixels = np.bincount(ids[ids >= 0], runs.lengths[ids >= 0])
            return Counter({int(label): int(pixels[label]) for label in np.flatnonzero(pixels)})

        return cls(areas(old), areas(new), int(runs.lengths[(old != new) & (new >= 0)].sum()))


def share(percent: float) -> str:
    return "under 0.01%" if 0 < percent < 0.01 else f"{percent:.2f}%"


def summary(changes: Mapping[str, Change], names: Sequence[str] = ()) -> list[str]:
    """Say how much some images changed, and which classes vanished from them, largest first."""
    if not changes:
        return []
    total = Change.total(changes.values())
    lines = [
        f"Changed {share(total.percent)} of the pixels" if total.changed else "Changed nothing"
    ]
    if len(changes) > 1 and total.changed:
        most = max(changes, key=lambda stem: changes[stem].percent)
        lines[0] += f"; most in {most} ({share(changes[most].percent)})"

    legend = Legend(names)
    lost = [(stem, change) for stem, change in changes.items() if change.vanished]
    lost.sort(key=lambda each: -each[1].before[each[1].vanished[0]])
    for stem, change in lost[:MOST_VANISHED]:
        classes = (
            f"{legend.name(c)} ({_count(change.before[c], 'pixel')})" for c in change.vanished
        )
        lines.append(f"Vanished from {stem}: {', '.join(classes)}")
    if rest := lost[MOST_VANISHED:]:
        times = Counter(label for _, change in rest for label in change.vanished)
        classes = (f"{legend.name(c)} ({_count(n, 'image')})" for c, n in times.most_common())
        lines.append(f"Vanished from {len(rest):,} more: {', '.join(classes)}")
    return lines


def _count(number: int, unit: str) -> str:
    return f"{number:,} {unit}{'s' * (number != 1)}"
