"""The steps around an optimiser that let one set of defaults suit any features."""

from dataclasses import replace

import numpy as np

from spcrf.grid.objectives import Objective, logistic_likelihood
from spcrf.grid.optimizers import BFGS, DivergenceError, Optimizer, Report

# Directions in which the features vary less than this share of their mean power stay small.
WHITENING_RIDGE = 1e-4
# How far above its start the objective may end, in nats for each pixel. A guess scores 0.69.
ALLOWED_RISE = 0.1


def train(objective: Objective, optimizer: Optimizer, report: Report) -> np.ndarray:
    """Return the weights for the objective's cases, whose features it overwrites.

    The search runs on whitened features, where one step size suits every weight, and starts from
    logistic regression. With no couplings all the losses agree, so it can only improve on that.
    """
    from scipy.linalg import block_diag

    nodes = _whiten([case.node_features for case in objective.cases])
    edges = _whiten([case.edge_features for case in objective.cases])
    unwhiten = block_diag(nodes, edges)

    logistic = replace(objective, loss=logistic_likelihood)
    start = BFGS()(logistic, np.zeros(len(unwhiten)))
    report(unwhiten @ start, 0)
    weights = optimizer(objective, start, lambda weights, seen: report(unwhiten @ weights, seen))
    if not objective(weights)[0] <= logistic(start)[0] + ALLOWED_RISE:
        raise DivergenceError
    return unwhiten @ weights


def _whiten(features: list[np.ndarray]) -> np.ndarray:
    """Multiply (F, N) features, in place, by the symmetric matrix that decorrelates them."""
    count = sum(each.shape[1] for each in features)
    powers, axes = np.linalg.eigh(sum(each @ each.T for each in features) / max(count, 1))
    matrix = axes / np.sqrt(powers + (WHITENING_RIDGE * powers.mean() or 1)) @ axes.T
    for each in features:
        each[:] = matrix @ each
    return matrix
