"""The mild rule, for input on which the network cannot help: edges move only onto clear ones.

A pixel takes the CRF's class only if that class is within reach, and the colours around it fall
into two groups, far apart for their spread, of which it belongs to that class's.
"""

import numpy as np

from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Bools, Bytes, Doubles, Integers
from spcrf.backends.scene import Scene

_CLEAR = 5.0  # The least distance between the two mean colours, in deviations of either group.
_NEARER = 2.0  # How many times nearer the pixel must be to its new group than to its old one.
_LEAST_DEVIATION = 2.0
_LEAST_PIXELS = 6
_CONTEXT = 3  # Pixels beyond the reach, on each side, that tell the two colours.


def onto_clear_edges(scene: Scene, given: Integers, proposed: Integers, reach: float) -> Bools:
    """Return where the `proposed` labels may replace the `given` ones, within `reach` pixels."""
    flat = (None,) * (3 - given.ndim)
    reaches = np.array([0] * len(flat) + [int(reach / step) for step in scene.steps])
    settled = np.where(given == proposed, given.astype(np.int32), np.int32(-1))[flat]
    accepted = np.zeros(settled.shape, bool)
    places = np.argwhere(settled < 0)
    if scene.colors.valid is not None:
        settled[~scene.colors.valid[flat]] = -1
    pairs = np.stack([given[flat][*places.T], proposed[flat][*places.T]], axis=1).astype(np.int32)
    values = np.require(scene.colors.values[flat], requirements=["C", "W"])
    sums = np.empty((2, values.shape[-1]))
    _accept(values, settled, np.ascontiguousarray(places), pairs, reaches, sums, accepted)
    return accepted.reshape(given.shape)


@kernel
def _accept(
    colors: Bytes,
    settled: Integers,
    places: Integers,
    pairs: Integers,
    reaches: Integers,
    means: Doubles,
    accepted: Bools,
) -> None:
    """Decide for (n, 3) places, each with its old and new label. `means` is (2, B) scratch.

    `settled` is the (D, H, W) labels on which the scores and the CRF agree, and -1 elsewhere.
    """
    for n in range(len(places)):
        z, y, x = places[n, 0], places[n, 1], places[n, 2]
        if not _occurs(settled, pairs[n, 1], places[n], reaches):
            continue
        old_variance = _describe(colors, settled, pairs[n, 0], places[n], reaches, means[0])
        new_variance = _describe(colors, settled, pairs[n, 1], places[n], reaches, means[1])
        apart = _squared_distance(means[0], means[1])
        to_old = _squared_distance(colors[z, y, x], means[0])
        to_new = _squared_distance(colors[z, y, x], means[1])
        is_clear = apart >= _CLEAR**2 * max(old_variance, new_variance, _LEAST_DEVIATION**2)
        accepted[z, y, x] = is_clear and _NEARER**2 * to_new < to_old


@inline
def _around(settled: Integers, place: Integers, reaches: Integers, axis: int, more: int) -> range:
    radius = reaches[axis] + more
    return range(max(place[axis] - radius, 0), min(place[axis] + radius + 1, settled.shape[axis]))


@inline
def _occurs(settled: Integers, label: int, place: Integers, reaches: Integers) -> bool:
    for z in _around(settled, place, reaches, 0, 0):
        for y in _around(settled, place, reaches, 1, 0):
            for x in _around(settled, place, reaches, 2, 0):
                if settled[z, y, x] == label:
                    return True
    return False


@inline
def _describe(
    colors: Bytes, settled: Integers, label: int, place: Integers, reaches: Integers, mean: Doubles
) -> float:
    """Write the (B,) mean colour of a label's settled pixels nearby, and return their variance."""
    count, squares = 0, 0.0
    for band in range(len(mean)):
        mean[band] = 0
    for z in _around(settled, place, reaches, 0, _CONTEXT):
        for y in _around(settled, place, reaches, 1, _CONTEXT):
            for x in _around(settled, place, reaches, 2, _CONTEXT):
                if settled[z, y, x] == label:
                    count += 1
                    for band in range(len(mean)):
                        mean[band] += colors[z, y, x, band]
                        squares += float(colors[z, y, x, band]) ** 2
    if count < _LEAST_PIXELS:
        return np.inf
    for band in range(len(mean)):
        mean[band] /= count
        squares -= count * mean[band] ** 2
    return squares / count


@inline
def _squared_distance(color: Bytes | Doubles, other: Doubles) -> float:
    total = 0.0
    for band in range(len(other)):
        total += (color[band] - other[band]) ** 2
    return total
