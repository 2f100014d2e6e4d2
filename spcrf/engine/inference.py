"""Mean-field inference in a fully connected CRF (Kraehenbuehl and Koltun, 2011).

Two shortcuts make it fast: `dropping` labels and `narrowing` to the pixels in doubt. Each is
checked against the result that it gives, and inference starts again without it if the check fails.
"""

import enum
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from spcrf._shared.threads import at_once
from spcrf._shared.typing import Bools
from spcrf.engine import chunks, narrowing
from spcrf.engine.cliques import Cliques
from spcrf.engine.dropping import LabelSet, label_sets
from spcrf.engine.field import Field
from spcrf.engine.layout import Chunks, Plane
from spcrf.engine.marginals import Marginals
from spcrf.engine.memo import Memo
from spcrf.engine.terms import Term
from spcrf.engine.unary import Unary

_Update = Callable[[Field], None]


class Accuracy(enum.Enum):
    """What the shortcuts must preserve.

    Attributes
    ----------
    slack : float
        Scales the error that the shortcuts set out to make.
    mean_drift, max_drift : float
        Narrowing stands if the pixels that it held still then move by no more than this.
    first_rest : float
        The most probability that the dropped labels may start with, on average. Scores made from
        hard labels spread much of it thinly, which harms the marginals but not the labels.
    """

    LABELS = 1.0, 1.5e-4, 1.0, 1.0
    MARGINALS = 0.03, 1e-4, 5e-4, 0.02
    EXACT = 0.0, 0.0, 0.0, 0.0

    def __init__(
        self, slack: float, mean_drift: float, max_drift: float, first_rest: float
    ) -> None:
        self.slack, self.first_rest = slack, first_rest
        self.mean_drift, self.max_drift = mean_drift, max_drift


class _LabelsMissing(Exception):
    """Too many labels were dropped."""


class _PixelsDrifted(Exception):
    """Too many pixels were held still."""


def mean_field(
    unary: Unary,
    terms: Sequence[Term],
    iterations: int,
    *,
    cliques: Sequence[Cliques] = (),
    start: np.ndarray | None = None,
    accuracy: Accuracy = Accuracy.LABELS,
    memo: Memo | None = None,
) -> Marginals:
    """Repeat ``Q = softmax(unary + sum of the terms' messages)``, for all pixels at once.

    Parameters
    ----------
    start : (C, *shape) array, optional
        The first Q, in place of the softmax of the unary.
    accuracy : Accuracy
        ``LABELS`` keeps 99.99% of the exact labels, and the marginals to 1e-3 on average.
        ``MARGINALS`` aims at 1e-3 for every one of them. ``EXACT`` takes no shortcut.
    memo : Memo, optional
        Shares work among calls that have the same unary, and no `start`.
    """
    if any(term.lattice.points != unary.pixels for term in terms):
        raise ValueError(f"every lattice must have the scores' {unary.pixels} pixels")
    if iterations == 0:
        terms, cliques = (), ()
    reaches = [term.reach() for term in terms] + [layer.weight for layer in cliques]
    pull = sum(reach for reach in reaches if reach > 0)

    # A matrix can lift any label, and so can the Q that a caller starts from. Labels that fit the
    # narrowest chunk would all be kept, so their odds are not worth finding.
    needs_all = start is not None or any(term.has_matrix for term in terms)
    if needs_all or accuracy is Accuracy.EXACT or unary.classes <= chunks.fitting_lanes(1):
        choices = [LabelSet.everything(unary.classes)]
    else:
        choices = label_sets(unary.best_odds, pull, accuracy.slack)

    # Cliques multiply thousands of probabilities, so no pixel can be held still.
    slack = 0.0 if cliques else accuracy.slack
    margin = narrowing.certainty_margin(sum(reaches)) - math.log(slack) if slack else None
    while True:
        kept = choices[0].kept
        field, first_update = _begin(unary, kept, terms, start, memo)
        try:
            _iterate(field, first_update, choices[0], cliques, iterations, margin, accuracy)
            return Marginals(unary, kept, field.q, field.rest_plane)
        except _LabelsMissing:
            del choices[0]
        except _PixelsDrifted:
            margin = None
        del field  # Two at once would double the peak memory.


def _begin(
    unary: Unary, kept: Bools, terms: Sequence[Term], start: np.ndarray | None, memo: Memo | None
) -> tuple[Field, _Update]:
    """Return the first state, and its first update: from the memo, if that can serve."""
    read: Callable[[], tuple[Chunks, Plane]] = functools.partial(unary.logits, kept)
    first_update: _Update = Field.update
    if memo and memo.serves(kept, terms):
        read = functools.partial(memo.logits, unary, kept)
        first_update = functools.partial(memo.first_update, kept, terms)
    *routes, (logits, rest) = at_once([*(term.route for term in terms), read], unary.pixels)
    q = None if start is None else chunks.pack(start.reshape(unary.classes, -1))
    return Field(logits, rest, unary.pixels, routes, q), first_update


def _iterate(
    field: Field,
    first_update: _Update,
    labels: LabelSet,
    cliques: Sequence[Cliques],
    iterations: int,
    margin: float | None,
    accuracy: Accuracy,
) -> None:
    """Run the updates, or raise as soon as a shortcut proves unsafe."""
    if iterations and labels.drops_some and field.rest.mean() > accuracy.first_rest:
        raise _LabelsMissing
    for layer in cliques:
        layer.add_segment_unary(field)
    unary_logits = field.logits.copy() if cliques else None

    for remaining in reversed(range(iterations)):
        if unary_logits is not None:
            field.logits[:] = unary_logits
            for layer in cliques:
                layer.add_messages(field)
        if remaining < iterations - 1:
            field.update()
        else:
            first_update(field)
            if not labels.suffices(field.rest):
                raise _LabelsMissing
        pixels = narrowing.doubtful_pixels(field, margin, remaining) if margin else None
        if pixels is not None:
            drift = narrowing.finish_among(field, pixels, remaining)
            if drift.mean() > accuracy.mean_drift or drift.max() > accuracy.max_drift:
                raise _PixelsDrifted
            break
    if iterations > 1 and not labels.suffices(field.rest):
        raise _LabelsMissing
