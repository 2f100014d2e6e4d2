"""Scores boiled down to each pixel's two best classes, which takes the same room for any number."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from spcrf._compile.jit import kernel
from spcrf._shared.arrays import Shape, Window
from spcrf._shared.typing import Bools, Floats, Integers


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
    def of(cls, logits: Floats, planes: Integers | None = None) -> Self:
        """Rank (K, *shape) logits, those of the numbered `planes`. Ties go to the first."""
        ranking = cls.blank(logits.shape[1:])
        numbers = np.arange(len(logits)) if planes is None else planes
        rows = np.require(logits.reshape(len(logits), -1), np.float32, "CW")
        _rank(rows, numbers.astype(np.uint16), *(part.reshape(-1) for part in ranking))
        return ranking

    def crop(self, window: Window) -> "Ranking":
        return Ranking(self.first[window], self.second[window], self.lead[window])

    def paste(self, other: "Ranking", where: Bools | bool = True) -> None:
        for mine, theirs in zip(self, other, strict=True):
            np.copyto(mine, theirs, where=where)

    def probability(self, plane: int) -> Floats:
        """Return one plane's share of the probability, which each pixel's two classes divide."""
        # Even the least lead must show after rounding, so that the best class is the most likely.
        best = expit(np.maximum(self.lead, np.float32(1e-3)))
        return np.where(self.first == plane, best, (self.second == plane) * (1 - best))


@kernel
def _rank(
    logits: Floats, numbers: Integers, first: Integers, second: Integers, lead: Floats
) -> None:
    """Fill the (pixels,) parts of a ranking from (K, pixels) logits and their (K,) numbers."""
    for pixel in range(len(lead)):
        best, next_best = logits[0, pixel], np.float32(-np.inf)
        winner = runner_up = 0
        for plane in range(1, len(logits)):
            logit = logits[plane, pixel]
            if logit > best:
                best, next_best, winner, runner_up = logit, best, plane, winner
            elif logit > next_best:
                next_best, runner_up = logit, plane
        first[pixel], second[pixel] = numbers[winner], numbers[runner_up]
        lead[pixel] = best - next_best
