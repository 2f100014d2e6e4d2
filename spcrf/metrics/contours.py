"""Match the contours of two masks, for the boundary F-score of Perazzi et al. (2016)."""

import itertools
import math

import numpy as np

from spcrf._shared.typing import Integers

TOLERANCE = 0.008  # of the diagonal


def match_contours(prediction: Integers, truth: Integers, classes: int) -> Integers:
    """Return (4, classes) counts of contour pixels: true, recalled, predicted and precise.

    Negative ids belong to no class.
    """
    from scipy.spatial import KDTree

    tolerance = math.ceil(TOLERANCE * math.hypot(*truth.shape))
    # The class is one more coordinate, spaced out of reach, so one search serves all classes.
    spacing = np.array([tolerance + 1] + [1] * truth.ndim)
    true, predicted = _contour_points(truth), _contour_points(prediction)
    counts = []
    for points, others in ((true, predicted), (predicted, true)):
        tree = KDTree(others * spacing, balanced_tree=False, compact_nodes=False)
        distance, _ = tree.query(points * spacing, distance_upper_bound=tolerance + 1e-6)
        counts.append(np.bincount(points[:, 0], minlength=classes))
        counts.append(np.bincount(points[np.isfinite(distance), 0], minlength=classes))
    return np.array(counts)


def _contour_points(labels: Integers) -> Integers:
    """Return rows of (class, *position) where a class differs from a later neighbour."""
    keys = []
    for offset in list(itertools.product((0, 1), repeat=labels.ndim))[1:]:
        here = tuple(slice(0, size - step) for size, step in zip(labels.shape, offset, strict=True))
        there = tuple(slice(step, None) for step in offset)
        differs = np.zeros(labels.shape, bool)
        differs[here] = labels[here] != labels[there]
        pixels = np.flatnonzero(differs)
        stride = np.dot(offset, labels.strides) // labels.itemsize
        for owners in (labels.take(pixels), labels.take(pixels + stride)):
            keys.append((owners.astype(np.int64) * labels.size + pixels)[owners >= 0])
    ordered = np.sort(np.concatenate(keys))
    owners, pixels = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], labels.size)
    return np.column_stack([owners, *np.unravel_index(pixels, labels.shape)])
