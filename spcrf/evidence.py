"""How the default model reads the network's scores, before mean field. See docs/accuracy.md."""

import functools
import math
from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine import Lattice, Normalization, Unary
from spcrf.engine.layout import BLOCK, planes
from spcrf.engine.unary import PROBABILITY_FLOOR
from spcrf.jit import inline, kernel
from spcrf.scores import Scores

# A trained network's best label leads by about this many logits, where it is surest.
_USUAL_LEAD = 10.0
_MAX_BOOST = 4.0
_SAMPLE_PIXELS = 4096

# A label is ruled out unless it somewhere has these odds against the best one. Softening would
# otherwise hand much of each pixel's probability to classes that are not in the picture.
_CANDIDATE_ODDS = 0.5
_RULED_OUT = -100.0

# A pixel supports its label above one probability, and is in doubt below another.
_CONFIDENT = 0.75
_DOUBTFUL = 0.9
# The shares of a neighbourhood at which support and doubt have half of their effect.
_HALF_SUPPORT = 1e-4
_HALF_DOUBT = 1e-4
# Scores count this many times where none nearby is in doubt.
_UNDOUBTED_WEIGHT = 4.0


def timidity(scores: Scores) -> float:
    """Return the factor, 1 or more, that makes a whole image's logits as bold as is usual."""
    size = scores.shape[1:]
    step = math.ceil((math.prod(size) / _SAMPLE_PIXELS) ** (1 / len(size)))
    sample = scores[(slice(None), *(slice(0, side, step) for side in size))]
    second, best = np.sort(sample.reshape(len(sample), -1), axis=0)[-2:]
    if scores.kind != "logits":
        second, best = np.log(np.maximum([second, best], PROBABILITY_FLOOR))
    leads = (best - second)[best > second]  # Nodata pixels are ties.
    # Rounding lets a crop or another resolution of the same scores usually get the same factor.
    lead = round(float(np.percentile(leads, 99))) if leads.size else 0
    return max(1.0, _USUAL_LEAD / max(lead, _USUAL_LEAD / _MAX_BOOST))


class Evidence(Unary):
    """Scores that are softened near their own doubts, and favour labels with support nearby.

    Parameters
    ----------
    scores : Unary
    nearby : Lattice
        The position-only kernel that weighs a pixel's neighbourhood.
    boost : float
        Multiplies the logits first; see `timidity`.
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
        self._score_weight, self._support_weight = score_weight, support_weight

    @functools.cached_property
    def best_odds(self) -> np.ndarray:
        return (self._scores.best_odds >= _CANDIDATE_ODDS).astype(np.float32)

    def logits(self, kept: np.ndarray) -> np.ndarray:
        candidates = self.best_odds > 0
        logits = self._scores.logits(candidates)
        votes = planes(len(logits), self.pixels)
        _vote(logits, self._boost, votes)
        self._nearby.filter_planes(votes, Normalization.SYMMETRIC)
        _reweigh(logits, votes, self._boost, self._score_weight, self._support_weight)
        if (kept == candidates).all():
            return logits
        # Only the candidates have planes; the last one serves for every label that is ruled out.
        return logits[[*np.where(candidates, candidates.cumsum() - 1, -1)[kept], -1]]

    def share_out(self, rest: np.ndarray, kept: np.ndarray, out: np.ndarray) -> None:
        self._scores.share_out(rest, kept, out)


@inline
def _block(rows: Any, row: int, first: int) -> Any:
    return v.load(rows, row * rows.shape[1] + first, BLOCK)


@kernel
def _vote(logits: Any, boost: float, votes: Any) -> None:
    """Write each pixel's support for each kept label, and in the last plane its doubt."""
    last, stride = len(logits) - 1, logits.shape[1]
    for first in range(0, stride, BLOCK):
        total = boosted_total = v.broadcast(np.float32(0), BLOCK)
        for label in range(len(logits)):
            total += v.exp(_block(logits, label, first))
            boosted_total += v.exp(_block(logits, label, first) * boost)
        for label in range(last):
            probability = v.exp(_block(logits, label, first) * boost) / boosted_total
            vote = v.maximum(probability - _CONFIDENT, 0) * (1 / (1 - _CONFIDENT))
            v.store(votes, label * stride + first, vote * vote)
        v.store(votes, last * stride + first, v.maximum(1 - 1 / (total * _DOUBTFUL), 0))


@kernel
def _reweigh(
    logits: Any, shares: Any, boost: float, score_weight: float, support_weight: float
) -> None:
    """Change logits in place, given the share of each pixel's neighbourhood that cast each vote."""
    last, stride = len(logits) - 1, logits.shape[1]
    for first in range(0, stride, BLOCK):
        top = v.broadcast(np.float32(_RULED_OUT), BLOCK)
        v.store(logits, last * stride + first, top)
        for label in range(last):
            support = _block(shares, label, first)
            logit = _block(logits, label, first) * boost
            logit += support * support_weight / (support + _HALF_SUPPORT)
            v.store(logits, label * stride + first, logit)
            top = v.maximum(logit, top)

        undoubted = _HALF_DOUBT / (_block(shares, last, first) + _HALF_DOUBT)
        weight = undoubted * undoubted * (_UNDOUBTED_WEIGHT - score_weight) + score_weight
        for label in range(last):
            v.store(logits, label * stride + first, (_block(logits, label, first) - top) * weight)
