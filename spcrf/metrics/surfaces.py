"""Distances between the surfaces of two masks, as Nikolov et al. (2021) define them.

A surface has an element at each corner where voxels inside and outside it meet, and that element
counts by its area. Surfaces are thin, so one pass finds those of all classes, and a tree of
elements takes the place of a distance transform.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from spcrf._shared.typing import Bytes, Doubles, Integers

PERCENTILE = 0.95
_ROUNDING = 1e-6  # Headers hold their spacing in single precision.


class _Surface(NamedTuple):
    corners: Integers  # flat indices into the padded mask, ascending
    patterns: Bytes  # a bit for each voxel around a corner: is it inside?


def compare_surfaces(
    prediction: Integers, truth: Integers, spacing: tuple[float, ...], tolerance: float
) -> dict[int, tuple[float, float]]:
    """Return HD95, and the share of both surfaces within `tolerance` of the other.

    The masks have two or three axes. Only the classes above 0 that occur in both are listed.
    """
    areas, padded = _areas(spacing), [side + 2 for side in truth.shape]
    predicted, true = _find_surfaces(prediction), _find_surfaces(truth)
    results = {}
    for label in predicted.keys() & true.keys():
        surfaces = predicted[label], true[label]
        points = [np.column_stack(np.unravel_index(s.corners, padded)) * spacing for s in surfaces]
        farthest = near = whole = 0.0
        for here, there in (0, 1), (1, 0):
            is_apart = ~_is_among(surfaces[here].corners, surfaces[there].corners)
            distances = np.zeros(len(is_apart))
            distances[is_apart] = _distances(points[here][is_apart], points[there])
            weights = areas[surfaces[here].patterns]
            farthest = max(farthest, _percentile(distances, weights))
            near += weights[distances <= tolerance * (1 + _ROUNDING)].sum()
            whole += weights.sum()
        results[label] = farthest, near / whole
    return results


def _find_surfaces(labels: Integers) -> dict[int, _Surface]:
    padded = np.pad(np.ascontiguousarray(labels), 1)
    voxels, strides = padded.ravel(), np.array(padded.strides) // padded.itemsize
    # Is the box with this first voxel mixed? It grows along one axis at a time.
    is_mixed = voxels[:-1] != voxels[1:]
    for stride in strides[:-1]:
        count = len(is_mixed) - stride
        is_mixed = is_mixed[:count] | is_mixed[stride:]
        is_mixed |= voxels[:count] != voxels[stride : stride + count]
    corners = np.flatnonzero(is_mixed)
    offsets = np.array(list(itertools.product((0, 1), repeat=labels.ndim))) @ strides
    around = np.array([voxels[offset:].take(corners) for offset in offsets])

    patterns = np.zeros(around.shape, np.uint8)
    for bit, neighbours in enumerate(around):
        patterns |= (around == neighbours) * np.uint8(1 << bit)
    # Of the voxels around a corner, the first of each class stands for it.
    earlier = ((1 << np.arange(len(offsets))) - 1).astype(np.uint8)[:, None]
    corner, voxel = np.nonzero(((patterns & earlier == 0) & (around != 0)).T)
    owners = around[voxel, corner]
    order = np.argsort(owners, kind="stable")
    corners, patterns = corners[corner][order], patterns[voxel, corner][order]
    counts = np.bincount(owners)
    parts = (slice(stop - count, stop) for count, stop in zip(counts, counts.cumsum(), strict=True))
    return {
        label: _Surface(corners[part], patterns[part])
        for label, part in enumerate(parts)
        if counts[label]
    }


def _is_among(corners: Integers, others: Integers) -> np.ndarray:
    return others.take(np.searchsorted(others, corners), mode="clip") == corners


def _distances(points: np.ndarray, others: np.ndarray) -> Doubles:
    from scipy.spatial import KDTree

    if not len(points):
        return np.zeros(0)
    return KDTree(others, leafsize=32, balanced_tree=False, compact_nodes=False).query(points)[0]


def _percentile(distances: Doubles, weights: Doubles) -> float:
    return np.quantile(distances, PERCENTILE, weights=weights, method="inverted_cdf")


def _areas(spacing: tuple[float, ...]) -> Doubles:
    """Return the area of each pattern's element, or in two dimensions its length."""
    patterns, normals = _facets(len(spacing))
    sizes = np.linalg.norm(normals * np.divide(math.prod(spacing), spacing), axis=1)
    return np.bincount(patterns, sizes).astype(np.float64)


@functools.cache
def _facets(ndim: int) -> tuple[Integers, Doubles]:
    """Return each facet that marching squares or cubes draws: its pattern, and area vector."""
    from skimage.measure import find_contours, marching_cubes

    patterns, normals, voxels = [], [], 2**ndim
    for pattern in range(1, 2**voxels - 1):
        cell = ((pattern >> np.arange(voxels)) & 1).reshape((2,) * ndim)
        cell = 1 - cell if 2 * cell.sum() > voxels else cell  # so that both sides agree
        if ndim == 2:
            facets = [(start - stop)[::-1] for start, stop in find_contours(cell, 0.5)]
        else:
            vertices, faces, *_ = marching_cubes(cell, 0.5, method="lorensen")
            first, second, third = vertices[faces.T].astype(np.float64)
            facets = list(np.cross(second - first, third - first) / 2)
        patterns += [pattern] * len(facets)
        normals += facets
    return np.array(patterns), np.array(normals)
