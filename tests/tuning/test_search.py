import math

import pytest

from spcrf.parameters import MODELS, resolve
from spcrf.tuning.search import Search


def bowl(**peak):
    """Return a measure that falls away from some values."""
    return lambda candidates: [
        -sum(math.log((p[name] + 1e-3) / value) ** 2 for name, value in peak.items())
        for p in candidates
    ]


def test_it_finds_a_peak_and_leaves_flat_directions_alone():
    start = resolve("densecrf")
    best = Search(start, bowl(color_sigma=14, appearance_weight=1.5), budget=200).run()
    assert (best["color_sigma"], best["appearance_weight"]) == pytest.approx((14, 1.5), rel=0.25)
    assert best["appearance_sigma"] == start["appearance_sigma"]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("budget", [1, 7, 60])
def test_it_keeps_to_its_budget_and_tries_nothing_twice(rng, model, budget):
    search = Search(resolve(model), lambda trials: rng.random(len(trials)), budget, ["color_sigma"])
    search.run()
    tried = [tuple(parameters.values.values()) for parameters, _ in search.trials]
    assert 0 < len(set(tried)) == len(tried) <= budget
    for name in "color_sigma", "iterations":
        assert {parameters[name] for parameters, _ in search.trials} == {MODELS[model][name]}


def test_it_includes_the_papers_grid():
    def needle(candidates):
        return [float((p["segment_sigma"], p["segment_ratio"]) == (120, 1)) for p in candidates]

    assert needle([Search(resolve("dense-ho"), needle, budget=40).run()]) == [1]


def test_a_weight_can_leave_zero():
    start = resolve("densecrf", smooth_weight=0)
    assert Search(start, bowl(smooth_weight=3), budget=50).run()["smooth_weight"] == 3


def test_an_endless_slope_ends():
    search = Search(resolve("densecrf"), lambda trials: [-p["color_sigma"] for p in trials], 10_000)
    assert search.run()["color_sigma"] >= 3 / 8
