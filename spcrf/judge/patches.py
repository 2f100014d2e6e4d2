"""Covering the places where a class is in doubt with few and small inputs for the network."""

import numpy as np

from spcrf._shared.arrays import Window, box_of, grown, moved, overlap
from spcrf._shared.typing import Bools
from spcrf.judge.scaling import largest_within
from spcrf.refining.tiling import Tile

SIDE_MULTIPLE = 32  # Of every input of the network.
_CELL = SIDE_MULTIPLE // 2
_MOST_CELLS = (512 // _CELL) ** 2  # The network's memory grows with its input.
# A call takes as long as this many cells more. A cut also costs context, so it must save a share.
_CALL_CELLS, _LEAST_SAVING = 8, 0.1


def patches(may_win: Bools, may_lose: Bools, within: Bools | None = None) -> list[Tile]:
    """Cover the cells that are next to both kinds of pixel, and that hold some of `within`."""
    wanted = largest_within(_any_in_cell(may_win), 1) & largest_within(_any_in_cell(may_lose), 1)
    if within is not None:
        wanted &= _any_in_cell(within)
    _, tiles = _cover(wanted, tuple(slice(0, side) for side in wanted.shape))
    return [Tile(*(_in_pixels(each, may_win.shape) for each in tile)) for tile in tiles]


def _any_in_cell(mask: Bools) -> Bools:
    whole = len(mask) - len(mask) % _CELL
    rows = mask[:whole].reshape(-1, _CELL, mask.shape[1]).max(axis=1)
    if whole < len(mask):
        rows = np.vstack([rows, mask[whole:].max(axis=0)])
    return np.logical_or.reduceat(rows, range(0, mask.shape[1], _CELL), axis=1)


def _cover(wanted: Bools, region: Window) -> tuple[float, list[Tile]]:
    """Return a region's cost and tiles: one box around its cells, or the tiles of its halves."""
    inside = wanted[region]
    if not (count := np.count_nonzero(inside)):
        return 0, []
    box = moved(box_of(inside), [span.start for span in region])
    window = tuple(map(_evened, grown(box, 1, wanted.shape), wanted.shape))
    cells = wanted[window].size
    alone = cells + _CALL_CELLS if cells <= _MOST_CELLS else np.inf
    whole = alone, [Tile(window, overlap(window, region))]
    if count + 8 * _CALL_CELLS > alone:  # No cut could pay.
        return whole

    axis = int(np.argmax(wanted[box].shape))
    middle, span = (box[axis].start + box[axis].stop) // 2, region[axis]
    halves = slice(span.start, middle), slice(middle, span.stop)
    (cost, tiles), (more, others) = (
        _cover(wanted, (*region[:axis], half, *region[axis + 1 :])) for half in halves
    )
    return (cost + more, tiles + others) if cost + more < (1 - _LEAST_SAVING) * alone else whole


def _evened(span: slice, side: int) -> slice:
    """Add a cell if the network would otherwise need padding."""
    return slice(span.start, min(span.stop + (span.stop - span.start) % 2, side))


def _in_pixels(cells: Window, shape: tuple[int, ...]) -> Window:
    return tuple(
        slice(span.start * _CELL, min(span.stop * _CELL, side))
        for span, side in zip(cells, shape, strict=True)
    )
