"""The judge's quick array work, against the obvious way."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from spcrf.engine import Unary, chunks
from spcrf.judge.ranking import Ranking
from spcrf.judge.scaling import largest_within


@pytest.mark.parametrize("reach", [1, 2, 4, 5])
@pytest.mark.parametrize("shape", [(1, 3), (4, 30), (19, 7)])
def test_largest_within_is_a_maximum_filter(rng, shape, reach):
    values = rng.integers(999, size=shape)
    assert_array_equal(largest_within(values, reach), ndimage.maximum_filter(values, 2 * reach + 1))


@pytest.mark.parametrize("probabilities", [False, True])
def test_planes_hold_the_logits_that_chunks_do(rng, probabilities):
    unary = Unary(rng.random((5, 4, 6)), (11, 21), probabilities=probabilities)
    kept = np.array([True, False, True, True, False])
    expected = chunks.unpack(unary.logits(kept)[0], np.arange(3), np.empty((3, unary.pixels), "f"))
    assert_array_equal(unary.planes(kept).reshape(3, -1), expected)


def test_a_long_ranking_with_ties_is_a_stable_sort(rng):
    logits = rng.integers(4, size=(5, 2500)).astype("f")
    first, second, lead = Ranking.of(logits)
    assert_array_equal([first, second], np.argsort(-logits, axis=0, kind="stable")[:2])
    assert_array_equal(lead, np.diff(np.sort(logits, axis=0), axis=0)[-1])
