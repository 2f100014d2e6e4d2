"""What training minimises: a loss on each labelled case, and its regularised mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spcrf._shared.errors import InputError
from spcrf._shared.threads import in_threads
from spcrf.grid.complex_step import derivative, nudge
from spcrf.grid.features import Case
from spcrf.grid.inference import Inference

# (weights, case, labels, inference) -> (value, gradient). Labels are (N,): -1, +1, or 0 if unknown.
Loss = Callable[[np.ndarray, Case, np.ndarray, Inference], tuple[float, np.ndarray]]

# A field that no neighbour can outvote.
PINNING_FIELD = 1e4
# The least probability that a marginal counts as, so that a few wrong labels cannot dominate.
MARGINAL_FLOOR = 1e-6


def conditional_likelihood(
    weights: np.ndarray, case: Case, labels: np.ndarray, inference: Inference
) -> tuple[float, np.ndarray]:
    """Return the negative log-probability of the known labels together, and its gradient."""
    fields, couplings = case.potentials(weights)
    if labels.all():
        means, correlations = labels, case.graph.products(labels)
        score = (fields @ means + couplings @ correlations).real
    else:
        # Sum over the unknown labels. Cutting them out instead would hide every boundary
        # that is drawn as a void band, and the model would learn that labels never change.
        pinned = inference(case.graph, fields + PINNING_FIELD * labels, couplings)
        means, correlations = pinned.means, pinned.correlations
        score = pinned.log_z - PINNING_FIELD * np.count_nonzero(labels)
    free = inference(case.graph, fields, couplings)
    return free.log_z - score, case.statistics(free.means - means, free.correlations - correlations)


def pseudo_likelihood(
    weights: np.ndarray, case: Case, labels: np.ndarray, inference: Inference | None = None
) -> tuple[float, np.ndarray]:
    """Return the summed negative log-probability of each label given its neighbours' labels.

    Also returns the gradient. It needs no inference.
    """
    fields, couplings = case.potentials(weights)
    edges = case.graph.edges
    facing = labels[edges[:, ::-1]]
    np.add.at(fields, case.graph.ends, (couplings[:, None] * facing).ravel())
    value, residuals = _logistic(fields, labels)
    return value, case.statistics(residuals, np.einsum("ij,ij->i", residuals[edges], facing))


def marginal_likelihood(
    weights: np.ndarray, case: Case, labels: np.ndarray, inference: Inference
) -> tuple[float, np.ndarray]:
    """Return the summed negative log-belief in each label, and its gradient.

    This trains for the very marginals that prediction uses, errors of inference included.
    """
    if np.iscomplexobj(weights):
        raise InputError(
            'the marginal objective has no Hessian-vector product: use `objective="conditional"`, '
            "or another optimiser"
        )
    fields, couplings = case.potentials(weights)
    beliefs = (1 + labels * inference(case.graph, fields, couplings).means) / 2 + MARGINAL_FLOOR
    # Beliefs are the gradient of log Z, so their Jacobian is symmetric: nudging the fields by the
    # loss's slope gives its derivative for every field and coupling in one more run.
    response = inference(case.graph, nudge(fields, -labels / (2 * beliefs)), couplings)
    gradient = case.statistics(derivative(response.means), derivative(response.correlations))
    return -np.log(beliefs) @ (labels != 0), gradient


def logistic_likelihood(
    weights: np.ndarray, case: Case, labels: np.ndarray, inference: Inference | None = None
) -> tuple[float, np.ndarray]:
    """Return the loss and gradient of logistic regression on each node, ignoring the edges."""
    split = len(case.node_features)
    value, residuals = _logistic(weights[:split] @ case.node_features, labels)
    return value, np.pad(case.node_features @ residuals, (0, len(weights) - split))


def _logistic(fields: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    known, margins = labels != 0, 2 * labels * fields.real
    losses = np.maximum(-margins, 0) + np.log1p(np.exp(-np.abs(margins)))
    return losses @ known, (np.tanh(fields) - labels) * known


LOSSES: dict[str, Loss] = {
    "marginal": marginal_likelihood,
    "conditional": conditional_likelihood,
    "pseudo": pseudo_likelihood,
    "logistic": logistic_likelihood,
}


@dataclass(frozen=True)
class Objective:
    """A loss with an L2 penalty, as a mean over the labelled nodes.

    Over all cases it is ``(sum of the losses + l2 / 2 * |weights|**2) / labelled nodes``. As a
    mean, it keeps its scale whatever the size and number of the images, and so do step sizes.

    Parameters
    ----------
    cases, labels
        The training set. Each case has (N,) labels: -1, +1, or 0 where unknown.
    loss, inference
        The loss of one case, and the inference that it may call.
    l2
        The weight of the penalty.
    threads
        How many cases to work on at once.
    """

    cases: Sequence[Case]
    labels: Sequence[np.ndarray]
    loss: Loss
    inference: Inference
    l2: float = 1.0
    threads: int = 1

    def __len__(self) -> int:
        return len(self.cases)

    def __call__(self, weights: np.ndarray, batch: slice = slice(None)) -> tuple[float, np.ndarray]:
        """Return the value and the gradient, on all cases or as estimated from a batch."""
        cases, labels = self.cases[batch], self.labels[batch]

        def loss(index: int) -> tuple[float, np.ndarray]:
            return self.loss(weights, cases[index], labels[index], self.inference)

        values, gradients = zip(*in_threads(loss, range(len(cases)), self.threads), strict=True)
        nodes = sum(map(np.count_nonzero, labels))
        value = sum(values) / nodes + self._penalty / 2 * (weights.real @ weights.real)
        return float(value), np.sum(gradients, axis=0) / nodes + self._penalty * weights

    def gradient_and_product(
        self, weights: np.ndarray, direction: np.ndarray, batch: slice = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the exact product of the Hessian with ``direction``."""
        # At unit length, the derivative converges to the same tolerance as the value.
        length = np.linalg.norm(direction) or 1.0
        _, gradient = self(nudge(weights, direction / length), batch)
        return gradient.real, derivative(gradient) * length

    @cached_property
    def _penalty(self) -> float:
        return self.l2 / sum(map(np.count_nonzero, self.labels))
