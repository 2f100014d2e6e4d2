"""How well the outlines in some scores lie on the edges of an image."""

import math
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import Extent
from spcrf._shared.typing import Bytes, Doubles, Integers, Sliceable

_LINES = 64  # along each axis
_MOST_VALUES = 2**24
_MOST_CROSSINGS = 1500
_TAPS = 6  # on each side of an outline
_REACH = 0.035  # of the image's side
_NOISE = 10.0  # in colour units
_BLOCKS = 12  # along each axis; the crossings in one block err together
_USUALLY_EXPLAINED = 0.5
_LEAST_DOUBT = 0.1


class Crossings(NamedTuple):
    """Where lines along one `axis` of the scores pass from one class to another, in cells."""

    axis: int
    along: Doubles
    across: Doubles
    blocks: Integers


def find_crossings(scores: Sliceable, axis: int) -> Crossings:
    """Follow evenly spread lines through (K, h, w) scores."""
    classes, length, width = scores.shape[0], scores.shape[1 + axis], scores.shape[2 - axis]
    step = math.ceil(width / max(1, min(_LINES, _MOST_VALUES // (classes * length))))
    window = [slice(None), slice(step // 2, None, step)]
    lines = np.moveaxis(scores[(slice(None), *window[:: -1 if axis else 1])], 1 + axis, -1)
    best, is_decided = lines.argmax(axis=0), lines.max(axis=0) > lines.min(axis=0)
    changes = (best[:, 1:] != best[:, :-1]) & (is_decided[:, 1:] | is_decided[:, :-1])
    line, cell = np.argwhere(changes)[:: int(changes.sum()) // _MOST_CROSSINGS + 1].T
    before, after = best[line, cell], best[line, cell + 1]
    lead = lines[before, line, cell] - lines[after, line, cell]
    lag = lines[after, line, cell + 1] - lines[before, line, cell + 1]
    along, across = cell + 0.5 + lead / np.maximum(lead + lag, 1e-9), line * step + step // 2 + 0.5
    blocks = (along * _BLOCKS // length) * _BLOCKS + across * _BLOCKS // width
    return Crossings(axis, along, across, 2 * blocks.astype(np.intp) + axis)


def explained(crossings: Crossings, image: Bytes, extent: Extent) -> Doubles:
    """Return the share of the colours' variance around each crossing that a step there explains.

    It is NaN for crossings that the `extent` puts outside the (H, W, B) image.
    """
    axis = crossings.axis
    image, (extent_along, extent_across) = image.swapaxes(0, axis), extent[:: -1 if axis else 1]
    along = (crossings.along - extent_along[0]) / (extent_along[1] - extent_along[0])
    across = (crossings.across - extent_across[0]) / (extent_across[1] - extent_across[0])
    length, width = image.shape[:2]
    pitch = max(1, _REACH * math.sqrt(length * width) / _TAPS)
    rows = along[:, None] * length + (np.arange(-_TAPS, _TAPS) + 0.5) * pitch
    columns = (across[:, None] * width).clip(0, width - 1).astype(np.intp)
    colors = image[rows.clip(0, length - 1).astype(np.intp), columns].astype(np.float32)
    step = (colors[:, :_TAPS].mean(axis=1) - colors[:, _TAPS:].mean(axis=1)) / 2
    shares = (step**2).mean(axis=1) / (colors.var(axis=1).mean(axis=1) + _NOISE**2)
    is_inside = (np.abs(along - 0.5) < 0.5 - pitch / length) & (np.abs(across - 0.5) < 0.5)
    return np.where(is_inside, shares, np.nan)


def lead(first: Doubles, second: Doubles, blocks: Integers) -> float:
    """Compare what two placements have `explained`. It is about the log odds of the first."""
    both = ~np.isnan(first + second)
    if not both.any():
        return 0.0
    first, second, blocks = first[both], second[both], blocks[both]
    gains = np.bincount(blocks, first - second) / np.sqrt(np.maximum(np.bincount(blocks), 1))
    # Outlines that leave little unexplained lie on true edges, so that few of them are enough.
    unexplained = max(1 - first.mean(), 0) if gains.sum() > 0 else max(1 - second.mean(), 0)
    trust = max(1, (1 - _USUALLY_EXPLAINED) / (unexplained + 0.05))
    return float(trust * gains.sum() / math.sqrt((gains**2).sum() + _LEAST_DOUBT**2))
