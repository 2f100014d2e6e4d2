import numpy as np
import pytest

from benchmarks.datasets import samples
from benchmarks.reference import PARAMETER_SETS, pydensecrf_labels
from spcrf.engine import Accuracy, Lattice, Normalization, Term, Unary, mean_field
from tests.engine import reference

SHAPE = (8, 13)


@pytest.mark.parametrize("labels", [1, 2, 4, 7, 19])
@pytest.mark.parametrize("from_start", [False, True])
@pytest.mark.parametrize("cache", [0, 1 << 23], ids=["separate passes", "shared passes"])
def test_mean_field_matches_the_reference(rng, monkeypatch, labels, from_start, cache):
    monkeypatch.setattr("spcrf.engine.filtering._CACHED_BYTES", cache)
    logits = rng.normal(size=(labels, *SHAPE))
    number, vector, matrix = -1.5, rng.random(labels), rng.normal(size=(labels, labels))
    terms, slow_terms = [], []
    for dimensions, weight, reward, normalization in [
        (2, 3.0, 3 * np.eye(labels), Normalization.SYMMETRIC),
        (3, number, number * np.eye(labels), Normalization.BEFORE),
        (5, vector, np.diag(vector), Normalization.NONE),
        (4, matrix, matrix, Normalization.AFTER),
    ]:
        features = rng.normal(size=(dimensions, logits[0].size)).astype(np.float32)
        terms.append(Term(Lattice(features), weight, normalization))
        kernel = reference.normalized(reference.lattice_matrix(features), normalization)
        slow_terms.append((reward, kernel))
    start = rng.dirichlet(np.ones(labels), logits[0].size).T if from_start else None

    result = mean_field(Unary(logits, SHAPE), terms, 4, start=start, accuracy=Accuracy.EXACT)
    expected = reference.mean_field(logits.reshape(labels, -1), slow_terms, 4, start)
    np.testing.assert_allclose(result.probabilities.reshape(labels, -1), expected, atol=1e-4)
    np.testing.assert_array_equal(result.labels.ravel(), expected.argmax(axis=0))


def test_labels_past_256_classes_keep_their_ids():
    logits = np.zeros((300, *SHAPE))
    logits[299, :, 6:] = logits[7, :, :6] = 9
    labels = mean_field(Unary(logits, SHAPE), [Term(Lattice.for_image(SHAPE, (1, 1)), 3)], 5).labels
    np.testing.assert_array_equal(labels, logits.argmax(axis=0))


def test_huge_logits_and_weights_stay_finite(rng):
    term = Term(Lattice.for_image(SHAPE, (9, 9)), 1e4, Normalization.NONE)
    result = mean_field(Unary(1e6 * rng.normal(size=(5, *SHAPE)), SHAPE), [term], 3)
    np.testing.assert_allclose(result.probabilities.sum(axis=0), 1, rtol=1e-5)


@pytest.mark.parametrize("parameters", PARAMETER_SETS.values(), ids=PARAMETER_SETS)
def test_real_images_get_pydensecrfs_labels(data, extra, parameters):
    extra("pydensecrf")
    for image, logits, truth in samples(data / "voc_tune", step=40):
        shape, p = truth.shape, parameters
        unary = Unary(logits, shape)
        smooth = Lattice.for_image(shape, [p["smooth_sigma"]] * 2)
        appearance = Lattice.for_image(shape, [p["appearance_sigma"]] * 2, image, p["color_sigma"])
        terms = [Term(smooth, p["smooth_weight"]), Term(appearance, p["appearance_weight"])]
        full_size = np.log(mean_field(unary, [], 0).probabilities)
        expected = pydensecrf_labels(image, full_size, **parameters)
        assert (mean_field(unary, terms, 10).labels == expected).mean() >= 0.9999


@pytest.mark.parametrize("probabilities", [False, True])
def test_a_heavy_cost_on_every_label_leaves_a_distribution(rng, probabilities):
    scores = rng.dirichlet(np.ones(3), SHAPE).transpose(2, 0, 1)
    unary = Unary(scores, SHAPE, probabilities=probabilities)
    same_for_all = Term(Lattice.for_image(SHAPE, (9, 9)), np.full((3, 3), -200.0))
    np.testing.assert_allclose(
        mean_field(unary, [same_for_all], 3).probabilities,
        mean_field(unary, [], 0).probabilities,
        atol=1e-3,
    )
