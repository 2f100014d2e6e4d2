import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter

from spcrf.grid import KumarHebert

# Two channels and two pixels: (1, 2) and (4, -2).
PAIR = np.array([[[1, 4]], [[2, -2]]])


@pytest.mark.parametrize(
    ("quadratic", "normalized", "node", "edge"),
    [
        (False, False, [1, 1, 2], [1, 3, 4]),
        (True, False, [1, 1, 2, 1, 2, 4], [1, 3, 4, 9, 12, 16]),
        (False, True, [1, 1, 2], [1, 0.6, 0.8]),
        (
            True,
            True,
            np.array([1, 1, 2, 1, 2, 4]) / np.sqrt(27),
            [1, *np.array([3, 4, 15, 10, 0]) / np.sqrt(350)],
        ),
    ],
)
def test_each_form_by_hand(quadratic, normalized, node, edge):
    case = KumarHebert((), quadratic, quadratic, normalized)(PAIR)
    assert_allclose(case.node_features[:, 0], node)
    assert_allclose(case.edge_features[:, 0], edge)


def test_equal_neighbours_have_only_the_bias():
    case = KumarHebert((), normalized=True)(np.ones((2, 1, 2)))
    assert case.edge_features.tolist() == [[1], [0], [0]]


def test_scales_append_each_channels_local_means(rng):
    image = rng.integers(256, size=(2, 5, 7), dtype=np.uint8)
    means = [gaussian_filter(channel.astype(float), 2).ravel() for channel in image]
    assert_allclose(KumarHebert((2,))(image).node_features[3:], means)


def test_counts_are_those_of_the_features(rng):
    for flags in itertools.product([False, True], repeat=3):
        features = KumarHebert((1,), *flags)
        case = features(rng.normal(size=(3, 4, 5)))
        assert (len(case.node_features), len(case.edge_features)) == features.counts(3)
