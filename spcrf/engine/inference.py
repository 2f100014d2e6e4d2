"""Mean-field inference in a fully connected CRF (Kraehenbuehl and Koltun, 2011).

Two shortcuts make it fast: `dropping` labels and `narrowing` to the pixels in doubt. Each is
checked against the result that it gives, and inference starts again without it if the check fails.
"""

import enum
import math
from collections.abc import Sequence

import numpy as np

from spcrf.engine import narrowing
from spcrf.engine.cliques import Cliques
from spcrf.engine.dropping import LabelSet, label_sets
from spcrf.engine.filtering import FilterBank
from spcrf.engine.layout import planes
from spcrf.engine.marginals import Marginals
from spcrf.engine.sweep import Field
from spcrf.engine.terms import Term
from spcrf.engine.unary import Unary

# A pixel sends nothing until its change could move a neighbour's logit by this much.
_SETTLED_LOGIT = 2e-3
# Narrowing stands if the pixels that it held still moved by no more than this, on average.
_MAX_MEAN_DRIFT = 1e-4


class Accuracy(enum.Enum):
    """What the shortcuts must preserve. The value scales the error that they may make."""

    LABELS = 1.0
    MARGINALS = 0.03
    EXACT = 0.0


def mean_field(
    unary: Unary,
    terms: Sequence[Term],
    iterations: int,
    *,
    cliques: Sequence[Cliques] = (),
    start: np.ndarray | None = None,
    accuracy: Accuracy = Accuracy.LABELS,
) -> Marginals:
    """Repeat ``Q = softmax(unary + sum of the terms' messages)``, for all pixels at once.

    Parameters
    ----------
    start : (C, *shape) array, optional
        The first Q, in place of the softmax of the unary.
    accuracy : Accuracy
        ``LABELS`` keeps 99.99% of the exact labels, and the marginals to 1e-3 on average.
        ``MARGINALS`` aims at 1e-3 for every one of them. ``EXACT`` takes no shortcut.
    """
    if iterations == 0:
        terms, cliques = (), ()
    reaches = np.array([term.reach() for term in terms] + [layer.weight for layer in cliques])
    pull, push = reaches[reaches > 0].sum(), -reaches[reaches < 0].sum()

    # A matrix can lift any label, and so can the Q that a caller starts from.
    if accuracy is Accuracy.EXACT or start is not None or any(np.ndim(t.weight) for t in terms):
        choices = [LabelSet.everything(unary.classes)]
    else:
        choices = label_sets(unary.best_odds, pull, accuracy.value)

    # Cliques multiply thousands of probabilities, so they need every change in every pixel.
    slack = 0.0 if cliques else accuracy.value
    tolerance = slack * _SETTLED_LOGIT / max(1.0, pull + push)
    margin = narrowing.certainty_margin(pull - push / 2) - math.log(slack) if slack else None
    while True:
        labels = choices[0]
        field = _first_field(unary, labels.kept, terms, start, tolerance, send=iterations > 0)
        drift = _iterate(field, labels, cliques, iterations, margin)
        if drift is None:
            del choices[0]
        elif drift > slack * _MAX_MEAN_DRIFT:
            margin = None
        else:
            return Marginals(unary, labels.kept, field.q)


def _first_field(
    unary: Unary,
    kept: np.ndarray,
    terms: Sequence[Term],
    start: np.ndarray | None,
    tolerance: float,
    send: bool,
) -> Field:
    logits = unary.logits(kept)
    bank = FilterBank([term.route() for term in terms], len(logits) - 1, unary.pixels)
    field = Field(logits, planes(len(logits), unary.pixels, zeroed=True), bank, tolerance)
    if start is None:
        field.update(receive=False, send=send)
    else:
        field.q[:-1, : unary.pixels] = start.reshape(unary.classes, -1)
        bank.splat(field.q[:-1])
    return field


def _iterate(
    field: Field,
    labels: LabelSet,
    cliques: Sequence[Cliques],
    iterations: int,
    margin: float | None,
) -> float | None:
    """Run the updates. Return the drift that narrowing left, or None if labels were missing."""
    rest, unary_logits, drift = field.q[-1, : field.bank.pixels], field.logits, 0.0
    for layer in cliques:
        layer.add_segment_unary(field.q, unary_logits)

    for remaining in reversed(range(iterations)):
        if cliques:
            field.logits = unary_logits.copy()
            for layer in cliques:
                layer.add_messages(field.q[:-1], field.logits)
        field.update(send=remaining > 0)
        if remaining == iterations - 1 and not labels.suffices(rest):
            return None
        pixels = narrowing.doubtful_pixels(field, margin, remaining) if margin else None
        if pixels is not None:
            drift = narrowing.finish_among(field, pixels, remaining)
            break
    return drift if iterations < 2 or labels.suffices(rest) else None
