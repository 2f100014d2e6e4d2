"""The network's scores, resized to the image one row at a time.

Only the labels that inference keeps are ever stored at full size.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.arrays import Extent
from spcrf._shared.limits import PROBABILITY_FLOOR
from spcrf._shared.threads import cached_property, in_parts, runs, side_by_side
from spcrf._shared.typing import Bools, Floats, Integers, Sliceable
from spcrf.engine import chunks
from spcrf.engine.chunks import rows_to_block
from spcrf.engine.layout import BLOCK, Chunks, Plane, Planes, plane, planes
from spcrf.engine.memory import aligned

_Taps: TypeAlias = tuple[Integers, Floats]  # (pixels, taps) sources, and their shares
# The (C, R, W) scores at full width; the (image rows, taps) numbers and shares of those that each
# row of the image blends; the floor; and C planes to hold one blended row.
_Source: TypeAlias = tuple[Floats, Integers, Floats, np.float32, Planes]


class Unary:
    """Class scores for every pixel of an image, or of a window of it.

    Parameters
    ----------
    values : (C, ...) array, or anything that slices like one
        Finite scores of any size, with as many axes after the first as `shape`. They are resized
        linearly (``align_corners=False``), and only the part that the window needs is read.
    shape : sequence of int
        The whole image's size, along two axes or more.
    window : tuple of slices, optional
        The part of the image to cover.
    probabilities : bool
        Whether the values are probabilities, to be floored and logged after resizing, or logits.
    extent : (start, stop) for each axis, optional
        Where the whole image lies in the values' cells; by default on all of them. It may run
        backwards. Past the values' edge, the last cells are repeated.
    """

    def __init__(
        self,
        values: Sliceable,
        shape: Sequence[int],
        window: Sequence[slice] | None = None,
        probabilities: bool = False,
        extent: Extent | None = None,
    ) -> None:
        window = window or [slice(None)] * len(shape)
        extent = extent or tuple((0, cells) for cells in values.shape[1:])
        spans, taps = zip(*map(linear_taps, values.shape[1:], shape, window, extent), strict=True)
        self.classes: int = values.shape[0]
        self.shape = tuple(len(sources) for sources, _ in taps)
        self.pixels = math.prod(self.shape)
        self._floor = np.float32(PROBABILITY_FLOOR if probabilities else -np.inf)

        part = np.ascontiguousarray(values[(slice(None), *spans)], np.float32)
        self._row_taps = _combine_taps(taps[:-1], part.shape[1:-1])
        self._rows = _read_only(part.reshape(self.classes, -1, part.shape[-1]))
        if taps[-1][0].shape[1] > 1:
            widened = np.empty((*self._rows.shape[:2], self.shape[-1]), np.float32)
            _resize_columns(self._rows, *taps[-1], widened)
            self._rows = _read_only(widened)
        self._is_view = not part.flags.owndata and np.may_share_memory(self._rows, part)

    @cached_property
    def best_odds(self) -> Floats:
        """For each label, its highest probability anywhere relative to that pixel's best label."""

        def in_rows(rows: slice) -> Floats:
            best = np.full((self.classes, BLOCK), -np.inf, np.float32)
            _best_odds(self._source(rows), plane(self.shape[-1]), best)
            return best

        best = np.max(side_by_side(in_rows, runs(len(self._row_taps[0]), self.shape[-1])), (0, 2))
        return best if self._floor > 0 else np.exp(best)

    @property
    def labels(self) -> Integers:
        """The label with each pixel's best score. The lowest wins a tie."""
        best = plane(self.pixels).view(np.int32)
        _best_labels(self._source(), best)
        return best[: self.pixels].reshape(self.shape)

    def logits(self, kept: Bools) -> tuple[Chunks, Plane]:
        """Return chunks of logits for the labels in a (C,) mask, and a plane for all the others.

        They are relative to each pixel's best label. Spare lanes hold minus infinity.
        """
        logits, rest = chunks.empty(int(np.count_nonzero(kept)), self.pixels), plane(self.pixels)
        count, _, lanes = logits.shape
        nothing = 0 if self._floor > 0 else -np.inf
        block = np.full((count * lanes, BLOCK), nothing, np.float32)
        _write_scores(v.width(lanes), self._source(), kept, block, logits, rest)
        logits[:, self.pixels :] = rest[self.pixels :] = 1  # Any number will do for the padding.
        with np.errstate(divide="ignore"):
            if self._floor > 0:
                np.log(logits, out=logits)
            return logits, np.log(rest, out=rest)

    def planes(self, kept: Bools) -> Floats:
        """Return the same logits for the labels in a mask, as a (kept, *shape) array."""
        out = aligned((int(kept.sum()), *self.shape))
        _write_planes(self._source(), np.flatnonzero(kept), out.reshape(-1))
        return np.log(out, out=out) if self._floor > 0 else out

    def share_out(self, rest: Plane, kept: Bools, out: Floats) -> None:
        """Split a plane among the labels not kept, as the scores do, into (C, pixels) `out`."""
        _share_out(self._source(), kept, rest, out)

    def _source(self, rows: slice = slice(None)) -> _Source:
        sources, shares = self._row_taps
        blended = planes(self.classes, self.shape[-1])
        return self._rows, sources[rows], shares[rows], self._floor, blended

    def detach(self) -> None:
        """Stop viewing the caller's scores."""
        if self._is_view:
            rows = aligned(self._rows.shape)

            def copy(start: int, stop: int) -> None:
                rows[start:stop] = self._rows[start:stop]

            in_parts(copy, len(rows), rows[0].size // 4)
            self._rows, self._is_view = _read_only(rows), False


def _read_only(array: np.ndarray) -> np.ndarray:
    """Return a read-only view, so that writable and read-only input share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view


def linear_taps(
    source: int, target: int, window: slice, extent: tuple[float, float]
) -> tuple[slice, _Taps]:
    """Return the source span that a window of an axis needs, and its (pixels, taps) recipe."""
    (first, last, _), (start, stop) = window.indices(target), extent
    if stop - start == target and start % 1 == 0 and 0 <= start < stop <= source:
        sources = np.arange(last - first)[:, None]
        span = slice(first + int(start), last + int(start))
        return span, (sources, np.ones(sources.shape, np.float32))
    pixels = np.arange(first, last)[:, None]
    centres = np.clip(start + (pixels + 0.5) * ((stop - start) / target) - 0.5, 0, source - 1)
    sources = np.minimum(centres.astype(np.intp) + np.arange(2), source - 1)
    shares = np.hstack([1 - centres % 1, centres % 1])
    span = slice(int(sources.min()), int(sources.max()) + 1)
    return span, (sources - span.start, shares.astype(np.float32))


def _combine_taps(taps: Sequence[_Taps], sizes: Sequence[int]) -> _Taps:
    """Merge the taps of the leading axes into those of flat row numbers."""
    rows, weights = taps[0]
    for (sources, shares), size in zip(taps[1:], sizes[1:], strict=True):
        rows = np.kron(rows * size, np.ones_like(sources)) + np.tile(sources, rows.shape)
        weights = np.kron(weights, shares)
    return rows, weights


@kernel
def _resize_columns(rows: Floats, sources: Integers, shares: Floats, out: Floats) -> None:
    """Resize (C, R, w) rows to (C, R, W), by (W, 2) taps."""
    for label in range(rows.shape[0]):
        for row in range(rows.shape[1]):
            for column in range(len(sources)):
                left = rows[label, row, np.uintp(sources[column, 0])] * shares[column, 0]
                right = rows[label, row, np.uintp(sources[column, 1])] * shares[column, 1]
                out[label, row, column] = left + right


@inline
def _blend_row(rows: Floats, sources: Integers, shares: Floats, out: Planes) -> None:
    """Write one full-size row of every label's scores."""
    width = rows.shape[2]
    for label in range(len(rows)):
        source, share = sources[0], shares[0]
        for column in range(width):
            out[label, column] = rows[label, np.uintp(source), column] * share
        for tap in range(1, len(sources)):
            source, share = sources[tap], shares[tap]
            for column in range(width):
                out[label, column] += rows[label, np.uintp(source), column] * share


@inline
def _reference(row: Planes, column: int, floor: np.float32) -> v.Vec:
    """Return the best logit, or one over the best probability, which have a positive floor."""
    top = v.broadcast(floor, BLOCK)
    for label in range(len(row)):
        top = v.maximum(v.load(row, label * row.shape[1] + column, BLOCK), top)
    return 1 / top if floor > 0 else top


@inline
def _prefetch(rows: Floats, label: int, row: int, column: int) -> None:
    v.prefetch(rows, (label * rows.shape[1] + row) * rows.shape[2] + column)


@inline
def _relative_score(row: Planes, label: int, column: int, floor: np.float32, top: v.Vec) -> v.Vec:
    """Return a ratio of probabilities or a difference of logits, given the `_reference`."""
    score = v.load(row, label * row.shape[1] + column, BLOCK)
    return v.maximum(score, floor) * top if floor > 0 else score - top


@kernel
def _best_odds(source: _Source, tops: Plane, best: Floats) -> None:
    """Raise (C, BLOCK) `best` to each label's highest relative score. `tops` has room for a row."""
    rows, sources, shares, floor, row = source
    width = rows.shape[2]
    outside = np.float32(0 if floor > 0 else np.inf)  # It makes every score the lowest there is.
    for number in range(len(sources)):
        _blend_row(rows, sources[number], shares[number], row)
        next_row = sources[number, -1] + 1
        for column in range(0, width, BLOCK):
            inside = v.lane_numbers(BLOCK) < width - column
            v.store(tops, column, v.select(inside, _reference(row, column, floor), outside))
        for label in range(len(row)):
            highest = v.load(best, label * BLOCK, BLOCK)
            for column in range(0, width, BLOCK):
                _prefetch(rows, label, next_row, column)
                score = _relative_score(row, label, column, floor, v.load(tops, column, BLOCK))
                highest = v.maximum(score, highest)
            v.store(best, label * BLOCK, highest)


@kernel
def _best_labels(source: _Source, out: Integers) -> None:
    rows, sources, shares, floor, row = source
    width = rows.shape[2]
    for number in range(len(sources)):
        _blend_row(rows, sources[number], shares[number], row)
        for column in range(0, width, BLOCK):
            top, best = v.broadcast(floor, BLOCK), v.broadcast(np.int32(0), BLOCK)
            for label in range(len(row)):
                score = v.load(row[label], column, BLOCK)
                top, best = v.maximum(score, top), v.select(score > top, label, best)
            v.store(out, number * width + column, best)  # The next row overwrites what spills.


@kernel
def _write_scores(
    width: v.Width, source: _Source, kept: Bools, block: Floats, out: Chunks, rest: Plane
) -> None:
    """Write the kept labels' relative scores, and the others' relative probability in all."""
    rows, sources, shares, floor, row = source
    lanes, columns = v.constant(width), rows.shape[2]
    for number in range(len(sources)):
        _blend_row(rows, sources[number], shares[number], row)
        next_row = sources[number, -1] + 1
        for column in range(0, columns, BLOCK):
            top = _reference(row, column, floor)
            others, place = v.broadcast(np.float32(0), BLOCK), 0
            for label in range(len(row)):
                _prefetch(rows, label, next_row, column)
                score = _relative_score(row, label, column, floor, top)
                if kept[label]:
                    v.store(block, place * BLOCK, score)
                    place += 1
                else:
                    others += score if floor > 0 else v.exp(score)
            first = number * columns + column  # The next row overwrites what spills past this one.
            v.store(rest, first, others)
            for chunk in range(len(out)):
                rows_to_block(block[chunk * lanes :], out[chunk], first, lanes)


@kernel
def _write_planes(source: _Source, labels: Integers, out: Floats) -> None:
    """Write some labels' relative scores, one flat plane after another."""
    rows, sources, shares, floor, row = source
    width = rows.shape[2]
    for number in range(len(sources)):
        _blend_row(rows, sources[number], shares[number], row)
        for column in range(0, width, BLOCK):
            top = _reference(row, column, floor)
            for label in labels:
                score = _relative_score(row, label, column, floor, top)
                v.store(row, label * row.shape[1] + column, score)
        for place, label in enumerate(labels):
            target = out[(place * len(sources) + number) * width :]
            for column in range(width):
                target[column] = row[label, column]


@kernel
def _share_out(source: _Source, kept: Bools, rest: Plane, out: Floats) -> None:
    """Split the rest among the dropped labels' rows of (C, pixels) `out`."""
    rows, sources, shares, floor, row = source
    width = rows.shape[2]
    for number in range(len(sources)):
        _blend_row(rows, sources[number], shares[number], row)
        next_row = sources[number, -1] + 1
        for column in range(0, width, BLOCK):
            top = _reference(row, column, floor)
            total = v.broadcast(np.float32(0), BLOCK)
            for label in range(len(row)):
                _prefetch(rows, label, next_row, column)
                if not kept[label]:
                    v.prefetch(out[label], number * width + column)
                    score = _relative_score(row, label, column, floor, top)
                    odds = score if floor > 0 else v.exp(score)
                    v.store(row, label * row.shape[1] + column, odds)
                    total += odds
            scale = v.load(rest, number * width + column, BLOCK) / total
            for at in range(column, row.size, row.shape[1]):
                v.store(row, at, v.load(row, at, BLOCK) * scale)
        for label in range(len(row)):
            if not kept[label]:
                target = out[label, number * width :]
                for column in range(width):
                    target[column] = row[label, column]
