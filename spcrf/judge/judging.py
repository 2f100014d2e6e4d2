"""Asking the network about each class, only where that class is in doubt."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from spcrf._shared.arrays import Window
from spcrf._shared.threads import side_by_side
from spcrf._shared.typing import Bools, Bytes, Floats
from spcrf.judge.contest import Contest
from spcrf.judge.ranking import Ranking
from spcrf.judge.runtime import Forward
from spcrf.refining.tiling import Tile, plan_tiles

SIDE_MULTIPLE = 32  # Of every input of the network.
_CELL = 16
_SURE = 3.9  # A margin beyond this stays, unless it is within two cells of one that is not.
_PATCH_PIXELS, _PATCH_CONTEXT = 768**2, 32


class Question(NamedTuple):
    """The network's inputs for one contender on one flat picture, which may be a volume's slice."""

    place: tuple[int | slice, ...]  # In the (K, *shape) logits.
    picture: Floats
    margin: Floats
    vote: Floats


def as_picture(colors: Bytes) -> Floats:
    """Return (*shape, B) colours as (3, *shape): the means of three equal runs of their bands."""
    bands = colors.shape[-1]
    if bands == 3:
        return np.moveaxis(colors, -1, 0).astype(np.float32, order="C")
    shares = np.eye(bands, dtype=np.float32).repeat(3, axis=1).reshape(bands, 3, bands).mean(axis=2)
    return np.tensordot(shares.T, colors, (1, -1))


def questions(
    picture: Floats, contest: Contest, probabilities: Floats | None, slice_axis: int = 0
) -> Iterator[Question]:
    """Yield what to ask of the network. Without the CRF's `probabilities`, its vote is zero."""
    slices: list[tuple[int | slice, ...]] = [()]
    if picture.ndim == 4:
        slices = [(*[slice(None)] * slice_axis, n) for n in range(picture.shape[1 + slice_axis])]
    count = len(contest.planes)
    for index in range(count == 2, count):  # Of two classes, one's gain is the other's loss.
        margin = contest.margin(index)
        vote = np.zeros_like(margin) if probabilities is None else 2 * probabilities[index] - 1
        for part in slices:
            yield Question((index, *part), picture[:, *part], margin[part], vote[part])


def judge(
    forward: Forward,
    asked: Iterator[Question],
    contest: Contest,
    within: Bools | None = None,
) -> Ranking:
    """Rank the contenders by the network's margins. It may skip what is not `within`."""
    if len(contest.planes) == 1:
        return Ranking.of(contest.logits, contest.planes)
    margins = np.empty_like(contest.logits)

    def answer(question: Question) -> None:
        out = margins[question.place]
        out[:] = question.margin
        for patch in _patches(question.margin, within):
            rows, columns = patch.window
            planes = (_padded(each[..., rows, columns]) for each in question[1:])
            out[patch.core] = forward(*planes)[patch.core_in_window]

    side_by_side(answer, list(asked))
    if len(margins) == 2:
        margins[0] = -margins[1]
    margins /= 2  # The difference of two margins counts each of their logits twice.
    return Ranking.of(margins, contest.planes)


def _patches(margin: Floats, within: Bools | None) -> Iterator[Tile]:
    """Cover each stretch of doubt, with some context, by patches of bounded size."""
    in_doubt = _grown(_any_in_cell(margin > -_SURE)) & _grown(_any_in_cell(margin < _SURE))
    if within is not None:
        in_doubt &= _any_in_cell(within)
    boxes = ndimage.find_objects(ndimage.label(_grown(in_doubt))[0])
    done: list[Window] = []
    for box in sorted(boxes, key=lambda box: -in_doubt[box].size):
        if not any(_encloses(other, box) for other in done):
            done.append(box)
            pixels = tuple(map(_in_pixels, box, margin.shape))
            yield from plan_tiles(pixels, _PATCH_PIXELS, [_PATCH_CONTEXT] * 2)


def _any_in_cell(mask: Bools) -> Bools:
    whole = len(mask) - len(mask) % _CELL
    rows = mask[:whole].reshape(-1, _CELL, mask.shape[1]).max(axis=1)
    if whole < len(mask):
        rows = np.vstack([rows, mask[whole:].max(axis=0)])
    return np.logical_or.reduceat(rows, range(0, mask.shape[1], _CELL), axis=1)


def _grown(cells: Bools) -> Bools:
    return ndimage.maximum_filter(cells, 3)


def _encloses(outer: Window, inner: Window) -> bool:
    return all(a.start <= b.start and b.stop <= a.stop for a, b in zip(outer, inner, strict=True))


def _in_pixels(cells: slice, side: int) -> slice:
    """Return a span of cells in pixels, lengthened to what the network takes if there is room."""
    start, stop = cells.start * _CELL, cells.stop * _CELL
    return slice(start, min(stop + (start - stop) % SIDE_MULTIPLE, side))


def _padded(planes: Floats) -> Floats:
    widths = [(0, -side % SIDE_MULTIPLE) for side in planes.shape[-2:]]
    return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + widths, mode="edge")
