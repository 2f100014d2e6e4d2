"""The mild rule, for input on which the network cannot help: edges move only onto clear ones.

A pixel takes the CRF's class only if that class is within reach, and the colours around it fall
into two groups, far apart for their spread, of which it belongs to that class's.
"""

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Bools, Bytes, Doubles, Integers
from spcrf.backends.scene import Scene

_CLEAR = 5.0  # The least distance between the two mean colours, in deviations of either group.
_NEARER = 2.0  # How many times nearer the pixel must be to its new group than to its old one.
_LEAST_DEVIATION = 2.0
_LEAST_PIXELS = 6
_CONTEXT = 3  # Pixels beyond the reach, on each side, that tell the two colours.
_LANES = 8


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
    bands = np.moveaxis(scene.colors.values[flat], -1, 0)
    scratch = np.zeros((3, len(bands)))
    inputs = _with_slack(bands), _with_slack(settled), np.ascontiguousarray(places), pairs
    _accept(*inputs, reaches, scratch, accepted)
    return accepted.reshape(given.shape)


def _with_slack(array: np.ndarray) -> np.ndarray:
    """Copy an array to memory in which a vector may be read at any element."""
    copy = np.zeros(array.size + _LANES, array.dtype)[: array.size].reshape(array.shape)
    copy[:] = array
    return copy


@kernel
def _accept(
    bands: Bytes,
    settled: Integers,
    places: Integers,
    pairs: Integers,
    reaches: Integers,
    scratch: Doubles,
    accepted: Bools,
) -> None:
    """Decide for (n, 3) places, each with its old and new label. `scratch` is (3, B).

    `settled` is the (D, H, W) labels on which the scores and the CRF agree, and -1 elsewhere.
    `bands` is (B, D, H, W).
    """
    old, new, own = scratch[0], scratch[1], scratch[2]
    for n in range(len(places)):
        z, y, x = places[n, 0], places[n, 1], places[n, 2]
        if not _occurs(settled, pairs[n, 1], places[n], reaches):
            continue
        for band in range(len(bands)):
            own[band] = bands[band, z, y, x]
        old_variance = _describe(bands, settled, pairs[n, 0], places[n], reaches, old)
        to_old = _squared_distance(own, old)
        if (1 + 1 / _NEARER) ** 2 * to_old < _CLEAR**2 * max(old_variance, _LEAST_DEVIATION**2):
            continue  # No group could be both near the pixel and clear of the old one.
        new_variance = _describe(bands, settled, pairs[n, 1], places[n], reaches, new)
        variance = max(old_variance, new_variance, _LEAST_DEVIATION**2)
        is_clear = _squared_distance(old, new) >= _CLEAR**2 * variance
        accepted[z, y, x] = is_clear and _NEARER**2 * _squared_distance(own, new) < to_old


@inline
def _around(settled: Integers, place: Integers, reaches: Integers, axis: int, more: int) -> range:
    radius = reaches[axis] + more
    return range(max(place[axis] - radius, 0), min(place[axis] + radius + 1, settled.shape[axis]))


@inline
def _is_label(row: Integers, label: int, first: int, columns: range) -> v.Vec:
    return (v.load(row, first, _LANES) == label) & (v.lane_numbers(_LANES) < columns.stop - first)


@inline
def _occurs(settled: Integers, label: int, place: Integers, reaches: Integers) -> bool:
    columns = _around(settled, place, reaches, 2, 0)
    for z in _around(settled, place, reaches, 0, 0):
        for y in _around(settled, place, reaches, 1, 0):
            for x in range(columns.start, columns.stop, _LANES):
                if v.bits(_is_label(settled[z, y], label, x, columns)):
                    return True
    return False


@inline
def _describe(
    bands: Bytes, settled: Integers, label: int, place: Integers, reaches: Integers, mean: Doubles
) -> float:
    """Write the (B,) mean colour of a label's settled pixels nearby, and return their variance."""
    columns, variance = _around(settled, place, reaches, 2, _CONTEXT), 0.0
    for band in range(len(bands)):
        counts = sums = squares = v.broadcast(np.int32(0), _LANES)
        for x in range(columns.start, columns.stop, _LANES):
            for z in _around(settled, place, reaches, 0, _CONTEXT):
                for y in _around(settled, place, reaches, 1, _CONTEXT):
                    counted = _is_label(settled[z, y], label, x, columns)
                    colors = v.convert(v.load(bands[band, z, y], x, _LANES), np.int32)
                    values = v.select(counted, colors, 0)
                    counts += v.convert(counted, np.int32)
                    sums += values
                    squares += values * values
        count = v.total(counts)
        if count < _LEAST_PIXELS:
            return np.inf
        mean[band] = v.total(sums) / count
        variance += v.total(v.convert(squares, np.int64)) / count - mean[band] ** 2
    return variance


@inline
def _squared_distance(color: Doubles, other: Doubles) -> float:
    total = 0.0
    for band in range(len(other)):
        total += (color[band] - other[band]) ** 2
    return total
