import numpy as np
import pytest
from numpy.testing import assert_allclose

from spcrf import InputError
from spcrf.pydensecrf import eigen, utils
from tests.drop_in.programs import scene

IMAGE, PROBABILITIES = scene(0)
LABELS = PROBABILITIES.argmax(axis=0)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("unary_from_softmax", [PROBABILITIES]),
        ("unary_from_softmax", [PROBABILITIES.astype(float), 0.6, 0.2]),
        ("unary_from_softmax", [PROBABILITIES.reshape(4, -1), None, None]),
        ("unary_from_softmax", [np.array([[-2.0, 0.0, 5.0]])]),
        ("unary_from_softmax", [np.eye(3, dtype=int)]),
        ("unary_from_softmax", [np.array([[1e-60], [1.0]]), None, 1e-50]),
        ("softmax_to_unary", [PROBABILITIES]),
        ("softmax_to_unary", [PROBABILITIES, 0.5]),
        ("unary_from_labels", [LABELS, 4, 0.7]),
        ("unary_from_labels", [LABELS.astype(np.uint8), 300, 0.7]),
        ("unary_from_labels", [LABELS.T, 4, 0.7, False]),
        ("unary_from_labels", [LABELS - 1, 4, 0.7, False]),
        ("compute_unary", [LABELS, 4]),
        ("create_pairwise_gaussian", [(3,), (7,)]),
        ("create_pairwise_gaussian", [(1, 2.3, 3), (4, 5, 6)]),
        ("create_pairwise_bilateral", [(3, 7.1), 13, IMAGE, 2]),
        ("create_pairwise_bilateral", [np.array([3, 7.1]), (1, 2, 3), IMAGE.T / 255, 0]),
        ("create_pairwise_bilateral", [(3, 4), (5,), IMAGE]),
        ("create_pairwise_bilateral", [(3,), (5, 6), IMAGE, 2]),
        ("create_pairwise_bilateral", [(3, 4), 5, IMAGE, -2]),
    ],
)
def test_same_result_as_pydensecrf(original, name, arguments):
    found = getattr(utils, name)(*arguments)
    assert_allclose(found, getattr(original.utils, name)(*arguments), 1e-6, 1e-6, strict=True)
    assert found.flags.c_contiguous


@pytest.mark.parametrize("points", [3, 8, 5003])
def test_energies_are_as_precise_as_float32_allows(rng, points):
    probabilities = np.exp(-(10 ** rng.uniform(-7, 2, (points, 2)))).astype(np.float32).T
    probabilities[:, :3] = [np.nan, np.inf, -np.inf], [0, 1, 0.5]
    expected = -np.log(probabilities.astype(float).clip(np.float32(1e-30), 1))
    assert_allclose(utils.unary_from_softmax(probabilities, clip=1e-30), expected, rtol=3e-7)


def test_types_that_pydensecrf_refuses():
    mask = LABELS > 0
    expected = utils.unary_from_labels(mask.astype(int), 2, 0.7, zero_unsure=False)
    for labels in mask, mask.astype(float), mask.tolist():
        assert_allclose(utils.unary_from_labels(labels, 2, 0.7, zero_unsure=False), expected)


def test_deprecated_names_log_a_warning(caplog):
    utils.compute_unary(LABELS, 4)
    utils.softmax_to_unary(PROBABILITIES)
    assert caplog.text.count("is deprecated") == 2


def test_eigen_converters_copy():
    values = np.ones((2, 3), np.float32)
    matrix, vector = eigen.matrixXf(values), eigen.vectorXf(values[0])
    values[:] = 0
    assert (np.array(matrix).sum(), np.array(vector).sum()) == (6, 3)
    assert np.array(eigen.VectorXf()).shape == (0,)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: utils.unary_from_softmax(PROBABILITIES, scale=2), "scale"),
        (lambda: utils.unary_from_softmax([]), "first axis"),
        (lambda: utils.unary_from_labels(LABELS, 4, 1), "gt_prob"),
        (lambda: utils.unary_from_labels(LABELS, 1, 0.7), "at least 2"),
        (lambda: utils.unary_from_labels([0, 255], 2, 0.7, False), "holds 255.* 0 to 1"),
        (lambda: utils.unary_from_labels([0, 0.5], 2, 0.7), "holds 0.5"),
        (lambda: utils.create_pairwise_gaussian((1,), (4, 6)), "one width for each axis"),
        (lambda: utils.create_pairwise_bilateral((1, 1), (1, 1, 1), IMAGE), "chdim"),
        (lambda: eigen.matrixXf(IMAGE), "2-D"),
    ],
)
def test_bad_arguments_get_a_clear_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
