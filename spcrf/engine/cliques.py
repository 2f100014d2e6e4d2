"""Robust P^N Potts cliques in mean field (Kohli, Ladicky and Torr 2009; Vineet et al. 2014)."""

import math
from typing import Any

import numpy as np

from spcrf.jit import inline, kernel

# Up to this many tolerated pixels, the expected cost is exact; above, a normal approximation.
_EXACT_LIMIT = 4
_MEAN_PROBABILITY_FLOOR = 1e-6
_NEGLIGIBLE = 1e-30  # Smaller probabilities become zero before they turn into slow denormals.


class Cliques:
    """A cost on each segment of one layer for the pixels that differ from its dominant label.

    Parameters
    ----------
    ids : integer array
        Each pixel's segment, from 0.
    weight : float
        The cost of each pixel that differs.
    truncation : float
        The share of a segment, at least one pixel, at which the cost stops growing. Zero gives
        the plain P^N Potts model.
    unary_weight : float
        Each pixel's logits also gain this, times the segment's size, times the log of the
        segment's mean unary probability.
    """

    def __init__(
        self, ids: np.ndarray, weight: float, truncation: float = 0.0, unary_weight: float = 0.0
    ) -> None:
        self.weight, self.unary_weight = float(weight), float(unary_weight)
        self._ids = ids.ravel()
        self._sizes = np.bincount(self._ids)
        self._members = np.argsort(self._ids, kind="stable")
        self._limits = np.maximum(1, np.rint(truncation * self._sizes)).astype(np.intp)

    def add_segment_unary(self, probabilities: np.ndarray, logits: np.ndarray) -> None:
        """Add the fixed, segment-level part to planes of logits."""
        if not self.unary_weight:
            return
        pixels = len(self._ids)
        sums = np.array([np.bincount(self._ids, plane[:pixels]) for plane in probabilities])
        log_means = np.log(np.maximum(sums / np.maximum(self._sizes, 1), _MEAN_PROBABILITY_FLOOR))
        bonus = (log_means - log_means.max(axis=0)) * self.unary_weight * self._sizes
        logits[:, :pixels] += bonus.astype(np.float32).take(self._ids, axis=1)

    def add_messages(self, q: np.ndarray, logits: np.ndarray) -> None:
        """Add the weight times the chance that, without the pixel, the cost is not at its limit."""
        after = np.empty((self._sizes.max() + 1, _EXACT_LIMIT))
        before = np.empty(_EXACT_LIMIT)
        _add_messages(
            self._members, self._sizes, self._limits, self.weight, q, logits, before, after
        )


@kernel
def _add_messages(
    members: Any,
    sizes: Any,
    limits: Any,
    weight: float,
    q: Any,
    logits: Any,
    before: Any,
    after: Any,
) -> None:
    for label in range(len(q)):
        start = 0
        for segment in range(len(sizes)):
            pixels, limit = members[start : start + sizes[segment]], limits[segment]
            start += len(pixels)
            if limit <= _EXACT_LIMIT:
                _add_exact(pixels, limit, weight, q[label], logits[label], before, after)
            else:
                _add_approximate(pixels, limit, weight, q[label], logits[label])


@inline
def _add_exact(
    pixels: Any, limit: int, weight: float, q: Any, logits: Any, before: Any, after: Any
) -> None:
    """Count dissenters before and after each pixel, so that nothing is ever divided out.

    ``before[k]`` is the chance of exactly k among earlier pixels, and ``after[i, k]`` that of at
    most k from pixel i on.
    """
    for count in range(limit):
        before[count], after[len(pixels), count] = count == 0, 1
    for index in range(len(pixels) - 1, -1, -1):
        _include_pixel(after[index + 1], q[pixels[index]], limit, after[index])
    for index in range(len(pixels)):
        chance = 0.0
        for count in range(limit):
            chance += before[count] * after[index + 1, limit - 1 - count]
        logits[pixels[index]] += weight * chance
        _include_pixel(before, q[pixels[index]], limit, before)


@inline
def _include_pixel(chances: Any, agrees: float, limit: int, out: Any) -> None:
    for count in range(limit - 1, -1, -1):
        chance = chances[count] * agrees + (chances[count - 1] * (1 - agrees) if count else 0)
        out[count] = chance if chance > _NEGLIGIBLE else 0


@inline
def _add_approximate(pixels: Any, limit: int, weight: float, q: Any, logits: Any) -> None:
    mean = variance = 0.0
    for pixel in pixels:
        mean += 1 - q[pixel]
        variance += q[pixel] * (1 - q[pixel])
    for pixel in pixels:
        room = limit - 0.5 - (mean - (1 - q[pixel]))
        twice_variance = 2 * max(variance - q[pixel] * (1 - q[pixel]), 1e-6)
        if room * room < 16 * twice_variance:
            logits[pixel] += weight * math.erfc(-room / math.sqrt(twice_variance)) / 2
        elif room > 0:
            logits[pixel] += weight
