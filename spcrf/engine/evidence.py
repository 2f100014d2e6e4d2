"""A plan's `Reweighing` of the network's scores, before mean field. See docs/models.md."""

import functools

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import kernel
from spcrf._shared.threads import cached_property, side_by_side
from spcrf._shared.typing import Bools, Floats
from spcrf.engine import chunks
from spcrf.engine.chunks import load_block, prefetch_ahead
from spcrf.engine.lattice import Lattice, Normalization
from spcrf.engine.layout import BLOCK, Chunk, Chunks, Plane
from spcrf.engine.memory import aligned
from spcrf.engine.unary import Unary

# A label is ruled out unless it somewhere has these odds against the best one. Softening would
# otherwise hand much of each pixel's probability to classes that are not in the picture.
CANDIDATE_ODDS = 0.5
RULED_OUT = -100.0

# A pixel supports its label above one probability, and is in doubt below another.
CONFIDENT = 0.75
DOUBTFUL = 0.9
# The shares of a neighbourhood at which support and doubt have half of their effect.
HALF_SUPPORT = 1e-4
HALF_DOUBT = 1e-4
# Scores count this many times where none nearby is in doubt.
UNDOUBTED_WEIGHT = 4.0
_DOUBT_LANES = chunks.fitting_lanes(1)  # Doubt is filtered as a chunk, the same in every lane.

Weights = tuple[float, float, float]  # The boost, the score weight and the support weight.


class Evidence(Unary):
    """Scores that are softened near their own doubts, and favour labels with support nearby.

    Parameters
    ----------
    scores : Unary
    nearby : Lattice
        The position-only kernel that weighs a pixel's neighbourhood.
    boost : float
        Multiplies the logits first.
    score_weight : float
        Multiplies them where some nearby pixels are in doubt.
    support_weight : float
        The logits that a label gains if some nearby pixels are confident of it.
    """

    def __init__(
        self,
        scores: Unary,
        nearby: Lattice,
        boost: float,
        score_weight: float,
        support_weight: float,
    ) -> None:
        self.classes, self.shape, self.pixels = scores.classes, scores.shape, scores.pixels
        self._scores, self._nearby, self._boost = scores, nearby, boost
        self._weights = boost, score_weight, support_weight

    @cached_property
    def best_odds(self) -> Floats:
        return (self._scores.best_odds >= CANDIDATE_ODDS).astype(np.float32)

    def logits(self, kept: Bools) -> tuple[Chunks, Plane]:
        logits, rest = self._scores.logits(kept)
        width, votes = chunks.width(logits), aligned(logits.shape)
        doubt = chunks.empty(1, self.pixels)
        _vote(width, logits, rest, self._boost, votes, doubt[0])
        spread = functools.partial(
            self._nearby.filter_chunks, normalization=Normalization.SYMMETRIC
        )
        side_by_side(spread, [votes, doubt], self.pixels)
        ruled_out = chunks.constant_block(np.where(self.best_odds[kept], 0, RULED_OUT), -np.inf)
        _reweigh(width, logits, ruled_out, votes, doubt[0], self._weights)
        rest.fill(-np.inf if kept.all() else RULED_OUT)
        return logits, rest

    def share_out(self, rest: Plane, kept: Bools, out: Floats) -> None:
        self._scores.share_out(rest, kept, out)

    def detach(self) -> None:
        self._scores.detach()


@kernel
def _vote(
    width: v.Width, logits: Chunks, rest: Plane, boost: float, votes: Chunks, doubt: Chunk
) -> None:
    """Write each pixel's support for each kept label, and its doubt."""
    lanes = v.constant(width)
    for first in range(0, logits.shape[1], BLOCK):
        total = v.exp(v.load(rest, first, BLOCK))
        boosted_total = v.exp(v.load(rest, first, BLOCK) * boost)
        for chunk in range(len(logits)):
            prefetch_ahead(logits[chunk], first, lanes)
            block = load_block(logits[chunk], first, lanes)
            odds = v.exp(block * boost)
            v.store(votes[chunk], first * lanes, odds)
            total += v.row_sums(v.exp(block), lanes)
            boosted_total += v.row_sums(odds, lanes)
        for chunk in range(len(logits)):
            prefetch_ahead(votes[chunk], first, lanes)
            odds = load_block(votes[chunk], first, lanes)
            probability = odds * v.repeat(1 / boosted_total, lanes)
            vote = v.maximum(probability - CONFIDENT, 0) * (1 / (1 - CONFIDENT))
            v.store(votes[chunk], first * lanes, vote * vote)
        own_doubt = v.maximum(1 - 1 / (total * DOUBTFUL), 0)
        v.store(doubt, first * _DOUBT_LANES, v.repeat(own_doubt, _DOUBT_LANES))


@kernel
def _reweigh(
    width: v.Width, logits: Chunks, ruled_out: Chunks, votes: Chunks, doubt: Chunk, weights: Weights
) -> None:
    """Change logits in place, given the share of each pixel's neighbourhood that cast each vote."""
    boost, score_weight, support_weight = weights
    lanes = v.constant(width)
    for first in range(0, logits.shape[1], BLOCK):
        top = v.broadcast(np.float32(RULED_OUT), BLOCK)
        for chunk in range(len(logits)):
            prefetch_ahead(logits[chunk], first, lanes)
            prefetch_ahead(votes[chunk], first, lanes)
            share = load_block(votes[chunk], first, lanes)
            logit = load_block(logits[chunk], first, lanes) * boost
            logit += share * support_weight / (share + HALF_SUPPORT)
            v.store(logits[chunk], first * lanes, logit)
            top = v.maximum(v.row_maxima(logit, lanes), top)

        nearby_doubt = v.row_maxima(load_block(doubt, first, _DOUBT_LANES), _DOUBT_LANES)
        undoubted = HALF_DOUBT / (nearby_doubt + HALF_DOUBT)
        weight = undoubted * undoubted * (UNDOUBTED_WEIGHT - score_weight) + score_weight
        for chunk in range(len(logits)):
            lead = load_block(logits[chunk], first, lanes) - v.repeat(top, lanes)
            fixed = load_block(ruled_out[chunk], 0, lanes)
            logit = v.select(fixed < 0, fixed, lead * v.repeat(weight, lanes))
            v.store(logits[chunk], first * lanes, logit)
