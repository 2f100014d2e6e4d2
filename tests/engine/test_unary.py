import numpy as np
import pytest
from scipy.ndimage import zoom
from scipy.special import softmax

from spcrf.engine import Unary, mean_field


def resized(values, shape):
    factors = [1, *np.divide(shape, values.shape[1:])]
    return zoom(values.astype(float), factors, order=1, mode="nearest", grid_mode=True)


def probabilities(unary):
    return mean_field(unary, [], 0).probabilities


@pytest.mark.parametrize(
    ("source", "shape"),
    [
        ((5, 7), (5, 7)),
        ((4, 3), (29, 37)),
        ((20, 9), (7, 9)),
        ((1, 1), (3, 2)),
        ((4, 4), (16, 1)),
        ((2, 3, 4), (5, 3, 18)),
    ],
)
def test_logits_are_resized_before_the_softmax(rng, source, shape):
    logits = rng.normal(size=(9, *source)) + np.linspace(0, -20, 9).reshape(9, *[1] * len(shape))
    expected = softmax(resized(logits, shape), axis=0)
    np.testing.assert_allclose(probabilities(Unary(logits, shape)), expected, rtol=1e-4)


def test_probabilities_are_resized_and_then_floored(rng):
    values = np.eye(7)[rng.integers(0, 2, (4, 5))].transpose(2, 0, 1)
    expected = np.maximum(resized(values, (13, 21)), 1e-5)
    result = probabilities(Unary(values, (13, 21), probabilities=True))
    np.testing.assert_allclose(result, expected / expected.sum(axis=0), rtol=1e-4)


def test_a_window_is_that_part_of_the_whole(rng):
    logits, window = rng.normal(size=(3, 6, 8)), (slice(11, 30), slice(5, 47))
    whole = probabilities(Unary(logits, (40, 50)))
    np.testing.assert_array_equal(probabilities(Unary(logits, (40, 50), window)), whole[:, *window])


def test_best_odds_see_a_label_that_wins_only_between_coarse_pixels():
    logits = np.array([[[10, -10]], [[-10, 10]], [[2, 2]], [[-3, -3]]], np.float32)
    np.testing.assert_allclose(Unary(logits, (1, 21)).best_odds, [1, 1, 1, np.exp(-5)], rtol=1e-5)


@pytest.mark.parametrize("factor", [1, 4])
def test_an_extent_is_that_part_of_the_values(rng, factor):
    logits = rng.normal(size=(3, 6, 8))
    whole = probabilities(Unary(logits, (6 * factor, 8 * factor)))
    part = Unary(logits, (4 * factor, 5 * factor), extent=((1, 5), (7, 2)))
    expected = whole[:, factor : 5 * factor, 2 * factor : 7 * factor][..., ::-1]
    np.testing.assert_allclose(probabilities(part), expected, rtol=1e-4)


@pytest.mark.parametrize(("source", "shape"), [((5, 7), (5, 7)), ((2, 3, 4), (5, 3, 18))])
@pytest.mark.parametrize("are_probabilities", [False, True])
def test_the_best_labels_are_those_that_inference_starts_from(
    rng, source, shape, are_probabilities
):
    values = rng.integers(0, 3, (9, *source)) / 4  # with many ties
    unary = Unary(values, shape, probabilities=are_probabilities)
    top = np.take_along_axis(scores := resized(values, shape), unary.labels[None], 0)[0]
    np.testing.assert_allclose(top, scores.max(axis=0), atol=1e-6)
    if source == shape:
        np.testing.assert_array_equal(unary.labels, mean_field(unary, [], 0).labels)
