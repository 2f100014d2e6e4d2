import itertools
import math

import numpy as np
import pytest

from benchmarks.segment_quality import (
    achievable_accuracy,
    boundary_recall,
    rand_index,
    variation_of_information,
)


def test_rand_index_counts_agreeing_pairs(rng):
    ids, truth = rng.integers(0, 4, (2, 30))
    pairs = itertools.combinations(range(30), 2)
    agreeing = [(ids[i] == ids[j]) == (truth[i] == truth[j]) for i, j in pairs]
    assert rand_index(ids, truth) == pytest.approx(np.mean(agreeing))


@pytest.mark.parametrize(
    ("ids", "bits"), [([5, 5, 2, 2], 0), ([0, 0, 0, 0], 1), ([0, 1, 2, 3], 1), ([0, 1, 0, 1], 2)]
)
def test_variation_of_information_is_in_bits(ids, bits):
    assert variation_of_information(np.array(ids), np.array([0, 0, 1, 1])) == pytest.approx(bits)


@pytest.mark.parametrize(("shift", "recall"), [(0, 1), (2, 1), (3, 0.5), (4, 0)])
def test_boundary_recall_allows_two_pixels_at_500_by_375(shift, recall):
    columns = np.indices((375, 500))[1]
    assert boundary_recall(columns >= 200 + shift, columns >= 200) == recall


def test_a_truth_without_boundaries_has_no_recall():
    assert math.isnan(boundary_recall(np.eye(4, dtype=int), np.zeros((4, 4), int)))


def test_achievable_accuracy_gives_each_segment_its_majority():
    ids, truth = np.array([[0, 0, 0, 1, 1], [0, 0, 1, 1, 1]])
    assert achievable_accuracy(ids, truth) == pytest.approx(0.8)
    assert achievable_accuracy(np.arange(5), truth) == pytest.approx(1)
