"""Any accepted scores as one object, which hands the engine a checked window at a time."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from spcrf._shared.arrays import Extent, OnDevice, Shape, Window
from spcrf._shared.typing import Bools, Floats, Integers
from spcrf.scores import kinds
from spcrf.scores.axes import ClassesFirst
from spcrf.scores.labels import HardLabels
from spcrf.scores.options import Decision
from spcrf.scores.placement import Placements

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class Scores:
    """Scores whose meaning is settled. They slice like a (K, *size) float32 array.

    Attributes
    ----------
    kind : str
        One of `KINDS`. All but logits come out as probabilities.
    ids : (K,) integers
        The class of each plane, ascending. Label maps and activation maps leave absent ones out.
    classes : int
        The number of classes in all.
    from_network : bool
        False for label maps and activation maps, whose probabilities are only a convention.
    extent : (start, stop) for each axis
        The part of their grid that the image spans, in cells, at whatever size it is seen.
    placements : Placements or None
        The extents that remain possible, until `place` has chosen.
    shows : Decision
        What they tell about the rest of their batch.
    """

    source: ClassesFirst
    kind: str
    ids: Integers
    classes: int
    certainty: float = 1.0
    from_network: bool = True
    labels: HardLabels | None = None
    valid: Bools | None = None
    extent: Extent = ()
    placements: Placements | None = None
    shows: Decision = Decision()  # noqa: RUF009

    @classmethod
    def of_logits(cls, logits: Floats) -> "Scores":
        """Take the library's own (K, *shape) logits, which have a cell for each pixel."""
        count, *shape = logits.shape
        extent = tuple((0, side) for side in shape)
        return cls(ClassesFirst.of(logits), "logits", np.arange(count), count, extent=extent)

    @property
    def class_axis(self) -> str | None:
        """Where the stored array has its classes: "first", "last", or None if it has one plane."""
        return self.shows.class_axis

    @property
    def are_scribbles(self) -> bool:
        """Whether this is a label map with unlabelled pixels."""
        return self.labels is not None and self.labels.has_unknown

    @property
    def sums_to_one(self) -> bool:
        """Whether a cell of zeros can only mean that there is no data."""
        return self.kind == "probabilities" and self.source.shape[0] > 1

    @property
    def shape(self) -> Shape:
        return (len(self.ids), *self.source.shape[1:])

    def within(self, valid: Bools | None) -> "Scores":
        """Excuse full-size scores from being finite where the image has no data."""
        return replace(self, valid=valid) if valid is not None and self.is_on(valid.shape) else self

    def is_on(self, shape: Shape) -> bool:
        """Tell whether the cells are the very pixels of an image of this shape."""
        return self.shape[1:] == shape and self.extent == tuple((0, side) for side in shape)

    def lenient(self) -> "Scores":
        """Take any NaN for a gap, for a look at scores whose image's own gaps are not known yet."""
        source = self.source
        return self if source.has_gaps else replace(self, source=replace(source, nodata=math.nan))

    def coverage(self, shape: Shape, valid: Bools | None = None) -> Bools | None:
        """Mark the `valid` pixels of an image that have scores. None means all of its pixels."""
        size = self.shape[1:]
        cells = [nearest_cells(side, ends) for side, ends in zip(shape, self.extent, strict=True)]
        inside = [(along >= 0) & (along < side) for along, side in zip(cells, size, strict=True)]
        if not self.source.has_gaps and all(along.all() for along in inside):
            return valid
        covered = np.ones(shape, bool)
        if self.source.has_gaps:
            has_data = np.concatenate([~np.isnan(rows[0]) for _, rows in self.source.scan()])
            covered = self._onto(has_data, shape)
        for axis, along in enumerate(inside):
            covered.swapaxes(0, axis)[~along] = False
        if valid is not None:
            covered &= valid
        return None if covered.all() else covered

    def scribbled(self, shape: Shape) -> Bools:
        """Mark the pixels of an image to which a label map gives a class."""
        assert self.labels
        known = [np.isin(rows[0], self.labels.stored) for _, rows in self.source.scan()]
        return self._onto(np.concatenate(known), shape)

    def _onto(self, marks: Bools, shape: Shape) -> Bools:
        cells = map(nearest_cells, shape, self.extent)
        return marks[np.ix_(*map(np.clip, cells, [0] * len(shape), np.subtract(marks.shape, 1)))]

    def stored_tensor(self, window: Window) -> "Tensor | None":
        """View a window on its device, unchecked, if slicing would only have to check it."""
        source = self.source
        is_plain = source.shape[0] > 1 and self.certainty == 1 and not self.labels
        has_gaps = source.has_gaps or self.valid is not None
        if not isinstance(source.array, OnDevice) or not is_plain or has_gaps:
            return None
        stored = source.array.tensor.detach()[source.index(window)]
        return stored if source.class_axis == "first" else stored.movedim(-1, 0)

    def __getitem__(self, index: Window) -> Floats:
        values = self.source.read(index[1:])
        if self.labels:
            return self.labels.probabilities(values)
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(values, np.float32)
        valid = ~np.isnan(values[0]) if self.source.has_gaps else None
        if self.valid is not None:
            valid = self.valid[index[1:]] if valid is None else valid & self.valid[index[1:]]
        if valid is not None:
            values = np.where(valid, values, np.float32(0))
        # A finite sum proves it in one pass. One that overflows proves nothing.
        if not np.isfinite(np.einsum("i->", values.ravel())) and not np.isfinite(values).all():
            raise kinds.not_finite(self.source)
        if self.kind == "logits":
            return values if len(values) > 1 else np.concatenate([np.zeros_like(values), values])
        values = kinds.as_chances(values, self.certainty, self.kind)
        if len(values) > 1:
            return values
        return np.concatenate([1 - values if valid is None else valid - values, values])


def nearest_cells(side: int, ends: tuple[float, float]) -> Integers:
    """Return the cell under each pixel's centre, along one axis of an extent."""
    start, stop = ends
    return np.floor(start + (np.arange(side) + 0.5) * (stop - start) / side).astype(np.intp)
