"""Robust P^N Potts cliques in mean field (Kohli, Ladicky and Torr 2009; Vineet et al. 2014)."""

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Floats, Integers
from spcrf.engine.field import Field
from spcrf.engine.layout import Chunk
from spcrf.engine.memory import aligned

# Up to this many tolerated pixels, the expected cost is exact; above, a normal approximation.
_EXACT_LIMIT = 4
_MEAN_PROBABILITY_FLOOR = 1e-6
_NEGLIGIBLE = 1e-15  # Smaller probabilities become zero before they turn into slow denormals.

_Groups = tuple[Integers, Integers, Integers]  # (pixels,) members; (segments,) sizes and limits
_Scratch = tuple[Floats, Floats]  # (n, lanes) chances


class Segments:
    """One layer's pixels, grouped by their ids, which count from 0."""

    def __init__(self, ids: Integers) -> None:
        self.ids = ids.ravel()
        self.sizes = np.bincount(self.ids)
        self.members = np.argsort(self.ids, kind="stable")


class Cliques:
    """A cost on each segment of one layer for the pixels that differ from its dominant label.

    Parameters
    ----------
    segments : Segments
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
        self, segments: Segments, weight: float, truncation: float = 0.0, unary_weight: float = 0.0
    ) -> None:
        self.weight, self.unary_weight = float(weight), float(unary_weight)
        self._ids, self._sizes, self._members = segments.ids, segments.sizes, segments.members
        self._limits = np.maximum(1, np.rint(truncation * self._sizes)).astype(np.intp)

    def add_segment_unary(self, field: Field) -> None:
        """Add the fixed, segment-level part to the logits."""
        if not self.unary_weight:
            return
        pixels, (count, _, lanes) = field.pixels, field.q.shape
        labels = [field.rest, *(plane for chunk in field.q for plane in chunk[:pixels].T)]
        sums = np.array([np.bincount(self._ids, plane) for plane in labels])
        log_means = np.log(np.maximum(sums / np.maximum(self._sizes, 1), _MEAN_PROBABILITY_FLOOR))
        bonus = (log_means - log_means.max(axis=0)) * self.unary_weight * self._sizes
        field.rest_logits[:pixels] += bonus[0].take(self._ids)
        by_chunk = bonus[1:].reshape(count, lanes, -1).transpose(0, 2, 1)
        field.logits[:, :pixels] += by_chunk.astype(np.float32, order="C").take(self._ids, axis=1)

    def add_messages(self, field: Field) -> None:
        """Add the weight times the chance that, without the pixel, the cost is not at its limit."""
        lanes, is_exact = field.q.shape[2], self._limits <= _EXACT_LIMIT
        after = aligned((((self._sizes + 1) * self._limits * is_exact).max(), lanes))
        before = aligned((_EXACT_LIMIT, lanes))
        groups = self._members, self._sizes, self._limits
        for q, logits in zip(field.q, field.logits, strict=True):
            _add_messages(v.width(lanes), groups, self.weight, q, logits, (before, after))


@kernel
def _add_messages(
    width: v.Width, groups: _Groups, weight: float, q: Chunk, logits: Chunk, scratch: _Scratch
) -> None:
    members, sizes, limits = groups
    lanes, start = v.constant(width), 0
    for segment in range(len(sizes)):
        pixels, limit = members[start : start + sizes[segment]], limits[segment]
        start += len(pixels)
        if limit <= _EXACT_LIMIT:
            _add_exact(lanes, pixels, limit, weight, q, logits, scratch)
        else:
            _add_approximate(lanes, pixels, limit, weight, q, logits)


@inline
def _row(rows: Floats, number: int, lanes: int) -> v.Vec:
    return v.load(rows, number * lanes, lanes)


@inline
def _add_exact(
    lanes: int,
    pixels: Integers,
    limit: int,
    weight: float,
    q: Chunk,
    logits: Chunk,
    scratch: _Scratch,
) -> None:
    """Count dissenters before and after each pixel, so that nothing is ever divided out.

    ``before[k]`` is the chance of exactly k among earlier pixels, and ``after[i * limit + k]`` that
    of at most k from pixel i on.
    """
    before, after = scratch
    for count in range(limit):
        v.store(before, count * lanes, v.broadcast(np.float32(count == 0), lanes))
        v.store(after, (len(pixels) * limit + count) * lanes, v.broadcast(np.float32(1), lanes))
    for index in range(len(pixels) - 1, -1, -1):
        agrees = _row(q, pixels[index], lanes)
        _include_pixel(lanes, after, (index + 1) * limit, index * limit, limit, agrees)
    for index, pixel in enumerate(pixels):
        logit = _row(logits, pixel, lanes)
        for count in range(limit):
            others = _row(after, (index + 2) * limit - 1 - count, lanes)
            logit += _row(before, count, lanes) * others * weight
        v.store(logits, pixel * lanes, logit)
        _include_pixel(lanes, before, 0, 0, limit, _row(q, pixel, lanes))


@inline
def _include_pixel(
    lanes: int, chances: Floats, old: int, new: int, limit: int, agrees: v.Vec
) -> None:
    """Update `limit` rows of chances, from row `old` on, and write them from row `new` on."""
    one_fewer = v.broadcast(np.float32(0), lanes)
    for count in range(limit):
        same = _row(chances, old + count, lanes)
        chance = same * agrees + one_fewer * (1 - agrees)
        v.store(chances, (new + count) * lanes, v.select(chance > _NEGLIGIBLE, chance, 0))
        one_fewer = same


@inline
def _add_approximate(
    lanes: int, pixels: Integers, limit: int, weight: float, q: Chunk, logits: Chunk
) -> None:
    mean = variance = v.broadcast(0.0, lanes)
    for pixel in pixels:
        agrees = v.convert(_row(q, pixel, lanes), np.float64)
        mean += 1 - agrees
        variance += agrees * (1 - agrees)
    room, spread = v.convert(limit - 0.5 - mean, np.float32), v.convert(variance, np.float32)
    for pixel in pixels:
        own = _row(q, pixel, lanes)
        deviation = v.sqrt(v.maximum(spread - own * (1 - own), 1e-6))
        chance = _normal_cdf((room + (1 - own)) / deviation)
        v.store(logits, pixel * lanes, _row(logits, pixel, lanes) + chance * weight)


@inline
def _normal_cdf(z: v.Vec) -> v.Vec:
    """A logistic curve that follows it to within 2e-4."""
    odds = v.exp(0 - v.absolute(z) * (1.5976 + 0.070566 * z * z))
    return v.select(z < 0, odds, 1) / (1 + odds)
