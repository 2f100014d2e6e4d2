"""A trainable two-class CRF on the pixel lattice, after the CRF2D toolbox.

`GridCRF` joins four parts, each of which can be replaced alone: features, inference, an objective
and an optimiser.
"""

from spcrf.grid.estimator import GridCRF
from spcrf.grid.features import Case, KumarHebert
from spcrf.grid.graph import Graph
from spcrf.grid.inference import BeliefPropagation, Beliefs, MeanField
from spcrf.grid.objectives import (
    Objective,
    conditional_likelihood,
    logistic_likelihood,
    marginal_likelihood,
    pseudo_likelihood,
)
from spcrf.grid.optimizers import BFGS, SGD, SMD, ConjugateGradient, DivergenceError
from spcrf.grid.shapes import SHAPES, draw_shape

__all__ = [
    "BFGS",
    "SGD",
    "SHAPES",
    "SMD",
    "BeliefPropagation",
    "Beliefs",
    "Case",
    "ConjugateGradient",
    "DivergenceError",
    "Graph",
    "GridCRF",
    "KumarHebert",
    "MeanField",
    "Objective",
    "conditional_likelihood",
    "draw_shape",
    "logistic_likelihood",
    "marginal_likelihood",
    "pseudo_likelihood",
]
