"""The steps around an optimiser that let one set of defaults suit any features."""

from dataclasses import replace

import numpy as np

from spcrf.grid.features import Case
from spcrf.grid.objectives import Objective, logistic_likelihood
from spcrf.grid.optimizers import BFGS, DivergenceError, Optimizer, Report

# Directions in which the features vary less than this share of their mean power stay small.
WHITENING_RIDGE = 1e-4
# How far above its start the objective may end, in nats for each pixel. A guess scores 0.69.
ALLOWED_RISE = 0.1


def whiten(cases: list[Case]) -> np.ndarray:
    """Decorrelate the cases' features, and return the matrix that takes weights back to the old.

    The list's items are replaced one by one, so that the features are never held twice. Their
    arrays are not written to: a caller's own features may share one.
    """
    from scipy.linalg import block_diag

    nodes = _whitening([case.node_features for case in cases])
    edges = _whitening([case.edge_features for case in cases])
    for index, case in enumerate(cases):
        cases[index] = Case(case.graph, nodes @ case.node_features, edges @ case.edge_features)
    return block_diag(nodes, edges)


def train(
    objective: Objective, unwhiten: np.ndarray, optimizer: Optimizer, report: Report
) -> np.ndarray:
    """Minimise an objective over whitened cases, and return the weights of the old features.

    Once whitened, one step size suits every weight. The search starts from logistic regression:
    with no couplings all the losses agree, so it can only improve on that.
    """
    logistic = replace(objective, loss=logistic_likelihood)
    start = BFGS()(logistic, np.zeros(len(unwhiten)))
    report(unwhiten @ start, 0)
    weights = optimizer(objective, start, lambda weights, seen: report(unwhiten @ weights, seen))
    if not objective(weights)[0] <= logistic(start)[0] + ALLOWED_RISE:
        raise DivergenceError
    return unwhiten @ weights


def _whitening(features: list[np.ndarray]) -> np.ndarray:
    """Return the symmetric matrix that decorrelates (F, N) features."""
    count = sum(each.shape[1] for each in features)
    moments = sum(np.matmul(each, each.T, dtype=float) for each in features)
    powers, axes = np.linalg.eigh(moments / max(count, 1))
    return axes / np.sqrt(powers + (WHITENING_RIDGE * powers.mean() or 1)) @ axes.T
