"""The conformance suite: every backend, against the slow reference, on the plans it supports.

It needs no pytest, since `make gpu-check` runs it too. Each of `CHECKS` takes an engine's name.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax

import spcrf
from spcrf._shared.colors import Colors
from spcrf.backends import BACKENDS, DEFAULT_BACKEND
from spcrf.backends.scene import Scene
from spcrf.engine import Normalization
from spcrf.models import MODELS
from spcrf.models.crf_rnn import CrfRnn
from spcrf.models.model import Facts
from spcrf.models.plans import Kernel, Pairwise, Plan
from spcrf.refining import set_up
from spcrf.scores import ScoreOptions, as_scores
from spcrf.weights import Weights
from tests.engine import reference
from tests.scenes import blobs

MATRIX = np.random.default_rng(0).normal(0, 0.8, (3, 3)).astype(np.float32)
SMOOTH, APPEARANCE = Pairwise(Kernel(1.5), 2), Pairwise(Kernel(9, 4), 3)
PLANS = {
    "no terms": Plan([], 3),
    "no iterations": Plan([SMOOTH], 0),
    "position": Plan([SMOOTH], 3),
    "colour": Plan([SMOOTH, APPEARANCE], 3),
    "layer": Plan([Pairwise(Kernel(5, 3, layer=0), 2)], 3),
    "brightness": Plan([Pairwise(Kernel(9, 2, brightness_sigma=8), 3)], 3),
    "negative": Plan([APPEARANCE, Pairwise(Kernel(4), -2)], 3),
    "rows": Plan([APPEARANCE._replace(row_normalized=True)], 3),
    "matrix": Plan([SMOOTH, APPEARANCE._replace(matrix=0)], 3, matrices=[MATRIX]),
}


def refusal(message):
    return np.testing.assert_raises_regex(spcrf.InputError, message)


def small_input(shape=(8, 12), steps=(1, 1)):
    image, logits, truth = blobs(shape)
    image //= 8  # Colours near enough to interact.
    return Scene(Colors(image), steps, [spcrf.segment_filter(image, truth)]), logits


def solver(engine, scene, logits, window=None, **options):
    shape = logits.shape[1:]
    scores = as_scores(logits, shape, ScoreOptions("logits", "first"))
    backend, window = BACKENDS[engine], window or tuple(map(slice, shape))
    return backend(scene, scores, shape, window, device=backend.find_device(), **options)


def expected_marginals(plan, scene, logits):
    def matrix(term):
        kernel = term.kernel
        positions = np.indices(logits.shape[1:]).T + (scene.origin or 0)
        features = [*(positions * scene.steps / kernel.sigma).T[::-1]]
        if kernel.color_sigma:
            colors = scene.colors.values if kernel.layer is None else scene.layers[kernel.layer]
            grey = colors.mean(axis=-1, keepdims=True)
            colors = (colors - grey) / kernel.color_sigma
            colors += grey / (kernel.brightness_sigma or kernel.color_sigma)
            features += [*np.moveaxis(colors, -1, 0)]
        lattice = reference.lattice_matrix(np.reshape(features, (len(features), -1)))
        normalization = Normalization.AFTER if term.row_normalized else Normalization.SYMMETRIC
        return reference.normalized(lattice, normalization)

    terms = [
        (term.weight * (np.eye(3) if term.matrix is None else MATRIX), matrix(term))
        for term in plan.terms
    ]
    return reference.mean_field(logits.reshape(3, -1), terms, plan.iterations).reshape(logits.shape)


def assert_solves(backend, plan, logits):
    solution = backend.solve(plan)
    expected = expected_marginals(plan, backend.scene, logits)
    np.testing.assert_allclose(solution.probabilities, expected, atol=3e-3)
    np.testing.assert_array_equal(solution.labels, solution.probabilities.argmax(axis=0))
    assert solution.probabilities.dtype == np.float32


def one_plan_after_another_matches_the_reference(engine, shape, steps, often):
    scene, logits = small_input(shape, steps)
    backend = solver(engine, scene, logits, often=often)
    supported = [plan for plan in PLANS.values() if backend.supports(plan)]
    assert PLANS["colour"] in supported
    for plan in supported:
        assert_solves(backend, plan, logits)


def a_tile_reads_its_own_window_of_the_scores(engine):
    scene, logits = small_input((12, 16))
    window = slice(3, 11), slice(4, 16)
    backend = solver(engine, scene.crop(window, (3, 4)), logits, window)
    assert_solves(backend, PLANS["colour"], logits[:, *window])


def a_solution_outlasts_the_next_and_no_input_changes(engine):
    scene, logits = small_input()
    originals = logits.copy(), scene.colors.values.copy()
    backend = solver(engine, scene, logits, often=True)
    first = backend.solve(replace(PLANS["colour"], iterations=0))
    backend.solve(PLANS["colour"])
    np.testing.assert_allclose(first.probabilities, softmax(logits, axis=0), atol=1e-4)
    np.testing.assert_equal((logits, scene.colors.values), originals)


def a_model_gives_the_default_backend_s_result_or_is_refused_by_name(engine, model):
    image, logits, _ = blobs()
    options = {"weights": Weights.initial(3)} if isinstance(MODELS[model], CrfRnn) else {}
    expected = spcrf.refine(image, logits, model=model, engine=DEFAULT_BACKEND, **options)
    plan = set_up(model, **options).plan(Facts())
    if not BACKENDS[engine].supports(plan):
        with refusal(f"{engine} cannot express the model {model}"):
            spcrf.refine(image, logits, model=model, engine=engine, **options)
        return
    found = spcrf.refine(image, logits, model=model, engine=engine, **options)
    assert np.abs(found.probabilities - expected.probabilities).mean() < 1e-4
    assert np.mean(found.labels == expected.labels) > 0.999
    assert found.labels.dtype == np.uint8


CHECKS = {
    "plans on an image": partial(
        one_plan_after_another_matches_the_reference, shape=(8, 12), steps=(1, 1), often=True
    ),
    "plans on a volume": partial(
        one_plan_after_another_matches_the_reference, shape=(4, 5, 6), steps=(2, 1, 1), often=False
    ),
    "a tile reads its own window of the scores": a_tile_reads_its_own_window_of_the_scores,
    "a solution outlasts the next": a_solution_outlasts_the_next_and_no_input_changes,
} | {
    f"the model {model}": partial(
        a_model_gives_the_default_backend_s_result_or_is_refused_by_name, model=model
    )
    for model in MODELS
}
