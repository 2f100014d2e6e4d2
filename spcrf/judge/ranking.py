"""Scores boiled down to each pixel's two best classes, which takes the same room for any number."""

from typing import NamedTuple, Self

import numpy as np

from spcrf._compile.jit import kernel
from spcrf._shared.arrays import Shape, Window
from spcrf._shared.typing import Bools, Floats, Integers

_STRETCH = 1024
_FLOOR = np.float32(1e-7)


class Ranking(NamedTuple):
    """Each pixel's best plane of the scores, its runner-up, and the logits between the two."""

    first: Integers
    second: Integers
    lead: Floats

    @classmethod
    def blank(cls, shape: Shape) -> Self:
        first, second = np.zeros((2, *shape), np.uint16)
        return cls(first, second, np.zeros(shape, np.float32))

    @classmethod
    def of(cls, logits: Floats, planes: Integers | None = None, are_chances: bool = False) -> Self:
        """Rank (K, *shape) logits or chances, of the numbered `planes`. Ties go to the first."""
        ranking = cls.blank(logits.shape[1:])
        numbers = np.arange(len(logits)) if planes is None else planes
        rows = np.require(logits.reshape(len(logits), -1), np.float32, ["C", "W"])
        best = np.empty(_STRETCH, np.float32)
        parts = (part.reshape(-1) for part in ranking)
        _rank(rows, numbers.astype(np.uint16), are_chances, best, *parts)
        if are_chances:
            np.log(ranking.lead, out=ranking.lead)
        return ranking

    def crop(self, window: Window) -> "Ranking":
        return Ranking(self.first[window], self.second[window], self.lead[window])

    def paste(self, other: "Ranking", where: Bools | bool = True) -> None:
        for mine, theirs in zip(self, other, strict=True):
            np.copyto(mine, theirs, where=where)

    def probability(self, plane: int | np.integer) -> Floats:
        """Return one plane's share of the probability, which each pixel's two classes divide."""
        # Even the least lead must show after rounding, so that the best class is the most likely.
        best = 1 / (1 + np.exp(-self.lead.clip(1e-3, 80)))
        return np.where(self.first == plane, best, (self.second == plane) * (1 - best))


@kernel
def _rank(
    logits: Floats,
    numbers: Integers,
    are_chances: bool,
    best: Floats,
    first: Integers,
    second: Integers,
    lead: Floats,
) -> None:
    """Fill the (pixels,) parts of a ranking from (K, pixels) logits and their (K,) numbers.

    Of chances, the lead is a ratio.
    """
    # A stretch of one plane at a time makes simple loops, which the compiler vectorises.
    for start in range(0, len(lead), len(best)):
        part = slice(start, start + len(best))
        winner, runner_up, next_best = first[part], second[part], lead[part]
        plane = logits[0, part]
        for at in range(len(plane)):
            best[at], next_best[at] = plane[at], -np.inf
            winner[at] = runner_up[at] = numbers[0]
        for index in range(1, len(logits)):
            plane, number = logits[index, part], numbers[index]
            for at in range(len(plane)):
                logit, top, below = plane[at], best[at], next_best[at]
                one, two = winner[at], runner_up[at]
                two = number if logit > below else two
                below = logit if logit > below else below
                runner_up[at] = one if logit > top else two
                next_best[at] = top if logit > top else below
                winner[at] = number if logit > top else one
                best[at] = logit if logit > top else top
        for at in range(len(plane)):
            top, below = best[at], next_best[at]
            next_best[at] = (top + _FLOOR) / (below + _FLOOR) if are_chances else top - below
