"""Mean field on the device. It drops labels as the CPU does, but holds no pixel still."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from spcrf._shared.threads import cached_property
from spcrf._shared.typing import Bools, Floats, Integers
from spcrf.backends.numba import normalization_of
from spcrf.backends.scene import Features
from spcrf.cuda.device import refining_on, upload
from spcrf.cuda.evidence import reweighed
from spcrf.cuda.fields import FusedField, PlainField, Term
from spcrf.cuda.lattice import Lattice
from spcrf.cuda.unary import Unary
from spcrf.engine.dropping import LabelSet, label_sets
from spcrf.engine.evidence import CANDIDATE_ODDS
from spcrf.engine.inference import Accuracy
from spcrf.models.plans import Kernel, Plan

_FEW_CLASSES = 4  # They fill the fewest lanes, so none is worth dropping.


class Marginals:
    """Each pixel's distribution: (K, pixels) `q` for the `kept` labels, and the `rest`."""

    def __init__(self, unary: Unary, kept: Bools, q: Tensor, rest: Tensor) -> None:
        self._unary, self._kept, self._q, self._rest = unary, kept, q, rest
        ids = np.flatnonzero(kept).astype(np.min_scalar_type(unary.classes - 1))
        self.labels: Integers = ids[q.argmax(0).short().cpu().numpy()].reshape(unary.shape)

    @cached_property
    def probabilities(self) -> Floats:
        """The (C, *shape) marginals, in main memory."""
        with refining_on(self._unary.device):
            return self._expanded().cpu().numpy()

    def on_device(self) -> Tensor:
        """Return the same where they were made."""
        with refining_on(self._unary.device):
            return self._expanded()

    def detach(self) -> None:
        if not self._kept.all():
            with refining_on(self._unary.device):
                self._unary.detach()

    def _expanded(self) -> Tensor:
        unary, kept = self._unary, _rows(self._kept, self._unary.device)
        if self._kept.all():
            marginals = self._q.contiguous()
        else:  # The dropped labels divide the rest as the scores do.
            logits = unary.logits().clamp_min_(torch.finfo(torch.float32).min)
            marginals = logits.index_fill_(0, kept, -math.inf).softmax(0).mul_(self._rest)
            marginals.index_copy_(0, kept, self._q)
        return marginals.view(unary.classes, *unary.shape)


def mean_field(
    unary: Unary, features: Mapping[Kernel, Features], valid: Bools | None, plan: Plan
) -> Marginals:
    """Solve a plan with ever more labels, until those that are left out could not have won."""
    device = unary.device
    lattices = {kernel: Lattice(each, valid, device) for kernel, each in features.items()}
    terms = [
        Term(lattices[term.kernel], _weight(plan.weight(term), device), normalization_of(term))
        for term in plan.active_terms
    ]
    scores = unary.logits()
    best_odds = scores.amax(1).exp().cpu().numpy()
    candidates = best_odds >= CANDIDATE_ODDS
    for labels in _choices(candidates.astype(np.float32) if plan.before else best_odds, terms):
        logits = _split(scores, labels.kept)
        if plan.before:
            nearby = lattices[plan.before.nearby]
            logits = reweighed(*logits, candidates[labels.kept], nearby, plan.before)
        if found := _iterate(*logits, terms, labels, plan.iterations if terms else 0):
            return Marginals(unary, labels.kept, *found)
    raise AssertionError("the last choice is every label")


def _choices(best_odds: Floats, terms: list[Term]) -> list[LabelSet]:
    if len(best_odds) <= _FEW_CLASSES or any(isinstance(term.weight, Tensor) for term in terms):
        return [LabelSet.everything(len(best_odds))]
    pull = sum(max(float(term.weight), 0) for term in terms)
    return label_sets(best_odds, pull, Accuracy.LABELS.slack)


def _iterate(
    logits: Tensor, rest_logits: Tensor, terms: list[Term], labels: LabelSet, iterations: int
) -> tuple[Tensor, Tensor] | None:
    """Return the kept labels' probabilities and the rest's, or None if more labels are needed."""
    kind = FusedField if FusedField.takes(logits, terms) else PlainField
    field = kind(logits, rest_logits, terms)
    for done in range(1, iterations + 1):
        field.update(is_last=done == iterations)
        is_checked = done in (1, iterations) and not labels.kept.all()
        if is_checked and not labels.suffices(field.rest.cpu().numpy()):
            return None
    return field.q, field.rest


def _split(scores: Tensor, kept: Bools) -> tuple[Tensor, Tensor]:
    """Return the kept labels' logits, and one for all the others."""
    if kept.all():
        return scores, torch.full_like(scores[0], -math.inf)
    dropped = scores.index_select(0, _rows(~kept, scores.device)).logsumexp(0)
    return scores.index_select(0, _rows(kept, scores.device)), dropped


def _rows(mask: Bools, device: torch.device) -> Tensor:
    return upload(np.flatnonzero(mask), device)


def _weight(weight: float | Floats, device: torch.device) -> float | Tensor:
    return upload(np.asarray(weight, np.float32), device) if np.ndim(weight) else float(weight)
