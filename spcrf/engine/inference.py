"""Mean-field inference in a fully connected CRF (Kraehenbuehl and Koltun, 2011)."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spcrf.engine.cliques import Cliques
from spcrf.engine.filtering import FilterBank, Route
from spcrf.engine.lattice import Lattice, Normalization
from spcrf.engine.layout import BLOCK, planes, whole_blocks
from spcrf.engine.sweep import best_labels, sweep
from spcrf.engine.unary import Unary

# A pixel sends nothing until its change could move a neighbour's logit by this much.
_SETTLED_LOGIT = 5e-4
# No label is dropped whose odds against the best one reach this anywhere.
_MAX_DROPPED_ODDS = 0.05
# Dropping is undone if the dropped labels end with more probability than this on average...
_MAX_MEAN_REST = 1e-3
# ...or are contenders, with this much between them, in more than this share of the pixels.
_CONTENDER, _MAX_CONTENDED = 0.2, 2e-5


@dataclass(frozen=True, eq=False)
class Term:
    """A Gaussian kernel, and the reward that it pays pixels for the labels of similar pixels.

    `weight` is a number (the Potts model), one number for each label, or an (L, L) matrix whose
    row is the label that receives.
    """

    lattice: Lattice
    weight: float | np.ndarray
    normalization: Normalization = Normalization.SYMMETRIC

    def route(self) -> Route:
        weight = np.asarray(self.weight, np.float32)
        if weight.ndim == 0:
            return self.lattice.route(self.normalization, gain=float(weight))
        matrix = np.diag(weight) if weight.ndim == 1 else weight
        return self.lattice.route(self.normalization, matrix=matrix)

    def reach(self) -> float:
        """Return roughly the largest message that the term can send."""
        reach = float(np.abs(np.atleast_2d(self.weight)).max())
        if self.normalization == Normalization.NONE:
            return reach * float(self.lattice.density().max())
        return reach


class Marginals:
    """Each pixel's distribution over the labels."""

    def __init__(self, unary: Unary, kept: np.ndarray, q: np.ndarray) -> None:
        self._unary, self._kept, self._q = unary, kept, q

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """The most probable labels, as uint8, or uint16 past 256 classes."""
        unary = self._unary
        best = np.empty(whole_blocks(unary.pixels), np.int32)
        best_labels(self._q, np.flatnonzero(self._kept).astype(np.int32), best)
        return (
            best[: unary.pixels].astype(np.min_scalar_type(unary.classes - 1)).reshape(unary.shape)
        )

    @functools.cached_property
    def probabilities(self) -> np.ndarray:
        """The (C, *shape) float32 marginals."""
        unary, q = self._unary, self._q[:, : self._unary.pixels]
        out = np.empty((unary.classes, unary.pixels), np.float32)
        out[self._kept] = q[:-1]
        if not self._kept.all():
            # Dropped labels got no messages, so they share the rest as they share the unary.
            shares = unary.logits(~self._kept)[:-1, : unary.pixels]
            np.exp(np.maximum(shares, -40, out=shares), out=shares)
            scale = q[-1] / shares.sum(axis=0)
            for label, share in zip(np.flatnonzero(~self._kept), shares, strict=True):
                np.multiply(share, scale, out=out[label])
        return out.reshape(unary.classes, *unary.shape)


def mean_field(
    unary: Unary,
    terms: Sequence[Term],
    iterations: int,
    *,
    cliques: Sequence[Cliques] = (),
    start: np.ndarray | None = None,
    exact: bool = False,
) -> Marginals:
    """Repeat ``Q = softmax(unary + sum of the terms' messages)``, for all pixels at once.

    Parameters
    ----------
    start : (C, *shape) array, optional
        The first Q, in place of the softmax of the unary.
    exact : bool
        Take neither shortcut: dropping labels that cannot win, and resting pixels that have settled.
    """
    if iterations == 0:
        terms, cliques = (), ()
    reach = max(
        1.0, sum(term.reach() for term in terms) + sum(abs(layer.weight) for layer in cliques)
    )
    # Cliques multiply thousands of probabilities, so they need every change.
    tolerance = 0.0 if exact or cliques else _SETTLED_LOGIT / reach
    may_drop = not exact and start is None and all(np.ndim(term.weight) == 0 for term in terms)
    for kept in _label_sets(unary, reach) if may_drop else [np.ones(unary.classes, bool)]:
        q = _iterate(unary, kept, terms, cliques, iterations, start, tolerance)
        if not iterations or _is_negligible(q[-1, : unary.pixels]):
            break
    return Marginals(unary, kept, q)


def _label_sets(unary: Unary, reach: float) -> Iterator[np.ndarray]:
    """Yield ever larger masks of labels to keep, ending with all of them.

    A label with odds of at most r gets messages of at most ``reach * r``. Below 1 / (e * reach),
    that feedback cannot even triple its odds, however the other labels are smoothed away.
    Negative weights can still lift it, by lowering the others; `_is_negligible` catches that.
    """
    odds, previous = min(_MAX_DROPPED_ODDS, 1 / (math.e * reach)), 0
    for threshold in odds, odds / 10, 0:
        kept = unary.best_odds >= threshold
        if kept.sum() > previous:
            previous = kept.sum()
            yield kept


def _is_negligible(rest: np.ndarray) -> bool:
    contended = np.count_nonzero(rest > _CONTENDER) / rest.size
    return bool(rest.mean() <= _MAX_MEAN_REST and contended <= _MAX_CONTENDED)


def _iterate(
    unary: Unary,
    kept: np.ndarray,
    terms: Sequence[Term],
    cliques: Sequence[Cliques],
    iterations: int,
    start: np.ndarray | None,
    tolerance: float,
) -> np.ndarray:
    """Return Q as a plane for each kept label, and a last one for all the others."""
    logits = unary.logits(kept)
    q = planes(len(logits), unary.pixels, zeroed=True)
    bank = FilterBank([term.route() for term in terms], len(q) - 1)
    blocks = whole_blocks(unary.pixels) // BLOCK

    def update(logits: np.ndarray, receive: bool, send: bool) -> None:
        sweep(bank.records, bank.lanes, bank.tile, logits, q, blocks, receive, send, tolerance)

    if start is None:
        update(logits, receive=False, send=iterations > 0)
    else:
        q[:-1, : unary.pixels] = start.reshape(unary.classes, -1)
        bank.splat(q[:-1], blocks)
    for layer in cliques:
        layer.add_segment_unary(q, logits)
    for remaining in reversed(range(iterations)):
        bank.blur()
        with_cliques = logits.copy() if cliques else logits
        for layer in cliques:
            layer.add_messages(q[:-1], with_cliques)
        update(with_cliques, receive=True, send=remaining > 0)
    return q
