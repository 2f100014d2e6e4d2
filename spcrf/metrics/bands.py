"""The pixels near a mask's boundaries, for images and volumes alike.

Bands are thin, so a few shifted comparisons of whole arrays beat a distance transform, and
scoring needs neither Numba nor SciPy, whose imports take longer than a folder of masks.
"""

import math

import numpy as np

Index = tuple[slice, ...]


def label_boundary(labels: np.ndarray) -> np.ndarray:
    """Mark the pixels with a neighbour of another label along an axis. The frame is no boundary."""
    boundary = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        here, there = _shifted(axis, 1)
        differs = labels[here] != labels[there]
        boundary[here] |= differs
        boundary[there] |= differs
    return boundary


def within(seeds: np.ndarray, width: float) -> np.ndarray:
    """Mark the pixels at a Euclidean distance below `width` from a seed."""
    return squared_distance(seeds, width) < math.ceil(width**2)


def squared_distance(seeds: np.ndarray, limit: float) -> np.ndarray:
    """Return the squared distance to the nearest seed, which is exact below `limit`."""
    far = math.ceil(limit**2)
    distance = ~seeds * np.min_scalar_type(2 * far).type(far)
    for axis in range(seeds.ndim):
        previous = distance.copy()
        for step in range(1, min(math.ceil(limit), seeds.shape[axis])):
            here, there = _shifted(axis, step)
            further = previous + step**2
            np.minimum(distance[here], further[there], out=distance[here])
            np.minimum(distance[there], further[here], out=distance[there])
    return distance


def rim(labels: np.ndarray, depth: int) -> np.ndarray:
    """Mark what eroding each class by a square of side 2 `depth` + 1 removes, frame included."""
    side = 2 * depth + 1
    marked = np.ones(labels.shape, bool)
    if min(labels.shape) < side:
        return marked
    # Is the box with this corner all of one label? Its side doubles at each step.
    corners, uniform = labels, marked
    for axis in range(labels.ndim):
        length = 1
        while length < side:
            step = min(length, side - length)
            here, there = _shifted(axis, step)
            uniform = uniform[here] & uniform[there] & (corners[here] == corners[there])
            corners, length = corners[here], length + step
    marked[(slice(depth, -depth),) * labels.ndim] = ~uniform
    return marked


def _shifted(axis: int, step: int) -> tuple[Index, Index]:
    """Return the indices that pair each pixel with the one `step` further along an axis."""
    leading = (slice(None),) * axis
    return (*leading, slice(None, -step)), (*leading, slice(step, None))
