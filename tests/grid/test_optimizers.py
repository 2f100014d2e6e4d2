import numpy as np
import pytest
from numpy.testing import assert_allclose

from spcrf.grid import (
    BFGS,
    SGD,
    SMD,
    BeliefPropagation,
    ConjugateGradient,
    DivergenceError,
    KumarHebert,
    Objective,
    conditional_likelihood,
)
from tests.grid.reference import noisy

START = np.zeros(4)


@pytest.fixture
def objective(rng):
    images, masks = noisy(rng, 7, size=16)
    cases = [KumarHebert(())(image[None]) for image in images]
    labels = list(masks.reshape(7, -1))
    return Objective(cases, labels, conditional_likelihood, BeliefPropagation(tolerance=1e-12))


def test_smd_without_meta_gain_is_sgd(objective):
    sgd = SGD(0.1, passes=3, batch_size=2, anneal=False)(objective, START)
    assert_allclose(SMD(0.1, passes=3, batch_size=2, mu=0)(objective, START), sgd, atol=1e-9)
    assert not np.allclose(SMD(0.1, passes=3, batch_size=2)(objective, START), sgd, atol=1e-3)


def test_smd_makes_up_for_a_timid_gain(objective):
    sgd = SGD(0.01, passes=10, anneal=False)(objective, START)
    smd = SMD(0.01, passes=10)(objective, START)
    assert objective(smd)[0] < objective(sgd)[0] - 0.01


def test_annealing_counts_passes(objective):
    expected = START
    for gain in [0.3, 0.3 * 2 / 3, 0.3 * 2 / 4]:
        for batch in slice(0, 4), slice(4, 7):
            expected = expected - gain * objective(expected, batch)[1]
    assert_allclose(SGD(0.3, passes=3, batch_size=4, tau=1)(objective, START), expected)


@pytest.mark.parametrize("optimizer", [ConjugateGradient(), SGD(0.3), SMD(0.1)])
def test_all_reach_the_minimum(objective, optimizer):
    lowest, gradient = objective(BFGS()(objective, START))
    assert np.abs(gradient).max() < 1e-4
    assert objective(optimizer(objective, START))[0] == pytest.approx(lowest, abs=0.01)


@pytest.mark.parametrize(
    ("optimizer", "expected"), [(BFGS(3), [7, 14, 21]), (SGD(0.1, 2.0, 4), [4, 7, 11, 14])]
)
def test_reports_count_the_cases_seen(objective, optimizer, expected):
    counts = []
    optimizer(objective, START, lambda weights, seen: counts.append(seen))
    assert counts == expected


@pytest.mark.parametrize("optimizer", [SGD(1e9), SMD(1e9)])
def test_runaway_weights_are_refused(objective, optimizer):
    with pytest.raises(DivergenceError):
        optimizer(objective, START)
