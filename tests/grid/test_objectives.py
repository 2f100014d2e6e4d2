import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from spcrf.grid import BeliefPropagation, Graph, MeanField, Objective
from spcrf.grid.objectives import LOSSES
from tests.grid.reference import exact, random_case, random_tree

BP = BeliefPropagation(tolerance=1e-12)
METHODS = [BP, BeliefPropagation(tolerance=1e-12, damping=0.3), MeanField(tolerance=1e-12)]


def problem(rng, loss, inference, states=(-1, 1), **settings):
    cases = [random_case(rng, Graph.lattice(*size)) for size in [(3, 4), (5, 2), (1, 6)]]
    labels = [rng.choice(states, case.graph.size) for case in cases]
    return Objective(cases, labels, LOSSES[loss], inference, **settings), rng.normal(0, 0.3, 5)


def slope(function, weights, direction, step=1e-5):
    return (function(weights + step * direction) - function(weights - step * direction)) / (
        2 * step
    )


@pytest.mark.parametrize("states", [(-1, 1), (-1, 0, 1)])
@pytest.mark.parametrize("inference", METHODS)
@pytest.mark.parametrize("loss", LOSSES)
def test_gradient_matches_finite_differences(rng, loss, inference, states):
    objective, weights = problem(rng, loss, inference, states)
    expected = [slope(lambda w: objective(w)[0], weights, axis) for axis in np.eye(5)]
    assert_allclose(objective(weights)[1], expected, atol=1e-6)


@pytest.mark.parametrize("states", [(-1, 1), (-1, 0, 1)])
@pytest.mark.parametrize("inference", METHODS)
@pytest.mark.parametrize("loss", ["conditional", "pseudo", "logistic"])
def test_hessian_product_matches_finite_differences(rng, loss, inference, states):
    objective, weights = problem(rng, loss, inference, states)
    direction = rng.normal(size=5)
    gradient, product = objective.gradient_and_product(weights, direction)
    assert_allclose(gradient, objective(weights)[1], atol=1e-9)
    assert_allclose(product, slope(lambda w: objective(w)[1], weights, direction), atol=1e-6)


@pytest.mark.parametrize("inference", METHODS)
def test_hessian_product_converges_where_the_beliefs_never_move(rng, inference):
    objective, _ = problem(rng, "conditional", inference)
    no_fields, direction = np.array([0, 0, 0, 0.2, 0.2]), rng.normal(size=5)
    _, product = objective.gradient_and_product(no_fields, direction)
    assert_allclose(product, slope(lambda w: objective(w)[1], no_fields, direction), atol=1e-6)


def test_values_are_the_log_probabilities_on_a_tree(rng):
    case, weights = random_case(rng, random_tree(rng, 6)), rng.normal(size=5)
    fields, couplings = case.potentials(weights)
    truth = exact(case.graph, fields, couplings)
    labels = np.array([1, -1, -1, 1, 1, -1])

    def log_p(state):
        return fields @ state + couplings @ case.graph.products(np.array(state)) - truth.log_z

    def value(loss, labels):
        return -LOSSES[loss](weights, case, labels, BP)[0]

    assert value("conditional", labels) == pytest.approx(log_p(labels))
    completions = [log_p([*two, *labels[2:]]) for two in itertools.product([-1, 1], repeat=2)]
    partial = np.array([0, 0, *labels[2:]])
    assert value("conditional", partial) == pytest.approx(logsumexp(completions))
    flips = [log_p(labels * flip) - log_p(labels) for flip in 1 - 2 * np.eye(6)]
    assert value("pseudo", labels) == pytest.approx(-np.logaddexp(0, flips).sum())
    marginals = (1 + labels * truth.means) / 2
    assert value("marginal", labels) == pytest.approx(np.log(marginals).sum(), rel=1e-3)


def test_batches_weighted_by_their_nodes_make_the_whole(rng):
    objective, weights = problem(rng, "conditional", BP, l2=3)
    parts = [objective(weights, slice(index, index + 1))[1] for index in range(3)]
    assert_allclose(np.average(parts, axis=0, weights=[12, 10, 6]), objective(weights)[1])


def test_penalty_is_shared_among_the_nodes():
    plain, weights = problem(np.random.default_rng(0), "pseudo", BP, l2=0)
    penalised, _ = problem(np.random.default_rng(0), "pseudo", BP, l2=4)
    assert penalised(weights)[0] - plain(weights)[0] == pytest.approx(2 * weights @ weights / 28)
