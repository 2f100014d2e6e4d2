"""Slow, obvious versions of what the grid CRF computes, and small problems to try them on."""

import itertools

import numpy as np
from scipy.special import logsumexp

from spcrf.grid import Beliefs, Case, Graph, draw_shape


def exact(graph, fields, couplings):
    """Sum over every labelling."""
    states = np.array(list(itertools.product([-1, 1], repeat=graph.size)))
    products = states[:, graph.edges[:, 0]] * states[:, graph.edges[:, 1]]
    scores = states @ fields + products @ couplings
    log_z = logsumexp(scores)
    chances = np.exp(scores - log_z)
    return Beliefs(chances @ states, chances @ products, log_z, 0)


def flooding(graph, fields, couplings, sweeps=300):
    """Return the means of belief propagation that sends all messages at once, as fields."""
    messages = np.zeros(graph.edges.shape)
    for _ in range(sweeps):
        totals = fields + np.bincount(graph.ends, messages.ravel(), graph.size)
        cavities = (totals[graph.edges] - messages)[:, ::-1]
        messages = np.arctanh(np.tanh(couplings)[:, None] * np.tanh(cavities))
    return np.tanh(totals)


def random_tree(rng, size):
    return Graph(size, [(rng.integers(node), node) for node in range(1, size)])


def random_case(rng, graph):
    """A case with three node features and two edge features."""
    return Case(graph, rng.normal(size=(3, graph.size)), rng.random((2, len(graph.edges))))


def noisy(rng, count, shape="x", size=32):
    masks = np.stack([draw_shape(shape, size)] * count)
    return masks + rng.normal(size=masks.shape), masks
