import itertools

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binom

from spcrf.engine import Accuracy, Cliques, Segments, Unary, mean_field


def one_update(logits, *cliques):
    unary = Unary(logits[:, None], (1, logits.shape[1]))
    result = mean_field(unary, [], 1, cliques=cliques, accuracy=Accuracy.EXACT)
    return result.probabilities[:, 0]


def expected_costs(q, weight, limit):
    """Enumerate a clique's labellings for its expected cost, given each pixel's label."""
    labels, size = q.shape
    costs = np.zeros_like(q)
    for labelling in itertools.product(range(labels), repeat=size):
        cost = weight * min(limit, size - np.bincount(labelling).max())
        chances = q[labelling, range(size)]
        costs[labelling, range(size)] += cost * chances.prod() / chances
    return costs


@pytest.mark.parametrize(("size", "limit"), [(1, 1), (5, 1), (5, 2), (7, 2), (7, 3)])
def test_updates_match_enumeration(rng, size, limit):
    ids = rng.permutation(np.repeat([0, 1], size))
    logits = rng.normal(size=(3, 2 * size))
    q, expected = softmax(logits, axis=0), logits.copy()
    for segment in 0, 1:
        expected[:, ids == segment] -= expected_costs(q[:, ids == segment], 2.5, limit)
    result = one_update(logits, Cliques(Segments(ids), 2.5, truncation=(limit > 1) * limit / size))
    np.testing.assert_allclose(result, softmax(expected, axis=0), atol=1e-5)


def test_large_robust_cliques_follow_the_binomial():
    logits = np.log([[0.9] * 1000, [0.1] * 1000])
    result = one_update(logits, Cliques(Segments(np.zeros(1000, int)), 2.0, truncation=0.1))
    bonus = np.log(result[0] / result[1] / 9)
    np.testing.assert_allclose(bonus, 2 * binom.cdf(99, 999, 0.1), atol=0.03)


@pytest.mark.parametrize("truncation", [0, 0.1])
def test_a_huge_unanimous_segment_converts_its_one_dissenter(truncation):
    logits = np.zeros((2, 200_000))
    logits[0] = 50
    logits[0, 123] = -2
    result = one_update(logits, Cliques(Segments(np.zeros(200_000, int)), 5.0, truncation))
    np.testing.assert_allclose(result[:, 123], softmax([3, 0]), atol=1e-3)


def test_the_segment_unary_uses_the_mean_probability(rng):
    logits, ids = rng.normal(size=(3, 10)), np.repeat([0, 1], [4, 6])
    q = softmax(logits, axis=0)
    bonus = np.stack([4 * np.log(q[:, :4].mean(axis=1)), 6 * np.log(q[:, 4:].mean(axis=1))], axis=1)
    result = one_update(logits, Cliques(Segments(ids), 0, unary_weight=0.2))
    np.testing.assert_allclose(result, softmax(logits + 0.2 * bonus[:, ids], axis=0), atol=1e-5)
