import numpy as np
import pytest
from numpy.testing import assert_allclose

from spcrf import InputError
from spcrf.grid import BeliefPropagation, Graph, MeanField
from tests.grid.reference import exact, flooding, random_tree

BP = BeliefPropagation(tolerance=1e-12)
MEAN_FIELD = MeanField(tolerance=1e-12)


@pytest.mark.parametrize(
    ("infer", "log_z", "means"),
    [
        (exact, 3.294751, [0.492898, 0.141626, 0.354570, 0.370452]),
        (BP, 3.280778, [0.506967, 0.145668, 0.364691, 0.381026]),
        (MEAN_FIELD, 3.072055, [0.679172, 0.286015, 0.532925, 0.556381]),
    ],
)
def test_known_values_on_a_square(infer, log_z, means):
    beliefs = infer(Graph.lattice(2, 2), [0.5, -0.2, 0.1, 0.3], np.full(4, 0.4))
    assert beliefs.log_z == pytest.approx(log_z, abs=1e-6)
    assert_allclose(beliefs.means, means, atol=1e-6)


@pytest.mark.parametrize("damping", [0, 0.5])
@pytest.mark.parametrize("strength", [0.3, 2, 12])
def test_propagation_is_exact_on_trees(rng, strength, damping):
    infer = BeliefPropagation(tolerance=1e-12, damping=damping)
    for size in range(1, 11):
        graph = random_tree(rng, size)
        potentials = rng.normal(0, strength, size), rng.normal(0, strength, size - 1)
        beliefs, expected = infer(graph, *potentials), exact(graph, *potentials)
        assert_allclose(beliefs.means, expected.means, atol=1e-9)
        assert_allclose(beliefs.correlations, expected.correlations, atol=1e-9)
        assert beliefs.log_z == pytest.approx(expected.log_z)


@pytest.mark.parametrize("infer", [BP, MEAN_FIELD])
def test_uncoupled_nodes_are_exact(rng, infer):
    fields = rng.normal(size=12)
    beliefs = infer(Graph.lattice(3, 4), fields, 0)
    assert_allclose(beliefs.means, np.tanh(fields))
    assert beliefs.log_z == pytest.approx(np.log(2 * np.cosh(fields)).sum())


def test_default_propagation_reaches_the_fixed_point_of_the_textbook_schedule(rng):
    graph = Graph.lattice(20, 31)
    potentials = rng.normal(size=graph.size), rng.uniform(-0.3, 0.6, len(graph.edges))
    beliefs = BeliefPropagation()(graph, *potentials)
    assert_allclose(beliefs.means, flooding(graph, *potentials), atol=1e-3)
    assert 1 < beliefs.sweeps < BeliefPropagation.max_sweeps


def test_mean_field_is_a_fixed_point_and_a_lower_bound_on_any_graph(rng):
    for _ in range(10):
        adjacent = np.triu(rng.random((8, 8)) < 0.5, 1)
        matrix = adjacent * rng.normal(size=(8, 8))
        graph, fields = Graph(8, np.argwhere(adjacent)), rng.normal(size=8)
        beliefs = MEAN_FIELD(graph, fields, matrix[adjacent])
        means = beliefs.means
        assert_allclose(means, np.tanh(fields + (matrix + matrix.T) @ means), atol=1e-9)
        assert beliefs.log_z < exact(graph, fields, matrix[adjacent]).log_z


def test_a_hub_of_thousands_does_not_overflow():
    leaves = np.repeat([3.0, -3.0], 2000)
    graph = Graph(len(leaves) + 1, [(0, leaf + 1) for leaf in range(len(leaves))])
    beliefs = BeliefPropagation(tolerance=1e-9)(graph, [0.4, *leaves], 2)
    assert beliefs.means[0] == pytest.approx(np.tanh(0.4))
    expected = np.log(2 * np.cosh(0.4)) + np.log(2 * np.cosh(leaves + 2)).sum()
    assert beliefs.log_z == pytest.approx(expected)


def test_huge_potentials_saturate():
    graph = Graph.lattice(1, 4)
    potentials = np.array([1e4, 0, -1e4, 0]), np.array([500.0, 1, -500])
    beliefs = BP(graph, *potentials)
    assert_allclose(beliefs.means, [1, 1, -1, 1])
    assert beliefs.log_z == pytest.approx(exact(graph, *potentials).log_z)


def test_lattice_joins_each_pair_of_neighbours_once():
    edges = Graph.lattice(2, 3).edges.tolist()
    assert edges == [[0, 1], [1, 2], [3, 4], [4, 5], [0, 3], [1, 4], [2, 5]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph(3, [(0, 3)]), "from 0 to 2"),
        (lambda: Graph(3, [(-1, 2)]), "from 0 to 2"),
        (lambda: Graph(3, [(1, 1)]), "itself"),
        (lambda: Graph(3, [(0.5, 1)]), "integers"),
        (lambda: Graph(3, [(0, 1)], order=[0, 1, 1]), "once"),
        (lambda: Graph(2, [(0, 1)], order=[-1, 0]), "once"),
        (lambda: Graph(2.5, [(0, 1)]), "whole number"),
        (lambda: BP(Graph.lattice(2, 2), np.zeros(3), 1), r"\(4,\) fields"),
        (lambda: BP(Graph.lattice(2, 2), np.zeros(4), np.nan), "finite"),
        (lambda: BeliefPropagation(damping=1), "damping"),
        (lambda: MeanField(max_sweeps=0), "max_sweeps"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
