"""Which axis of a score array holds the classes."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spcrf._shared.arrays import Shape, Window, release_pages, size_text, slabs
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import Sliceable
from spcrf.scores.options import CLASS_AXES, Decision
from spcrf.scores.placement import Match, match

_SCAN_ELEMENTS = 2**23
_PROBE_LINES = 8
_CLEARLY_ROUGHER = 2


@dataclass(frozen=True)
class ClassesFirst:
    """A score array, which may still be in its file, seen as (C, *size).

    Cells that hold `nodata`, or are not `valid`, are gaps. They read as NaN in every class.
    """

    array: Sliceable
    batch_axis: int | None
    class_axis: str | None  # "first", "last", or None if there is only one plane.
    shape: Shape
    nodata: float | None = None
    valid: Sliceable | None = None

    @classmethod
    def of(cls, planes: np.ndarray, has_gaps: bool = False) -> "ClassesFirst":
        return cls(planes, None, "first", planes.shape, math.nan if has_gaps else None)

    @property
    def has_gaps(self) -> bool:
        return self.nodata is not None or self.valid is not None

    @property
    def type_name(self) -> str:
        return str(getattr(self.array, "dtype", ""))

    def index(self, window: Window) -> tuple:
        """Return what selects all the classes in a window from the stored `array`."""
        index: list = [*window]
        if self.class_axis:
            index.insert(0 if self.class_axis == "first" else len(index), slice(None))
        if self.batch_axis is not None:
            index.insert(self.batch_axis, 0)
        return tuple(index)

    def read(self, window: Window) -> np.ndarray:
        """Return all the classes in a window of the scores' own grid."""
        values = np.asarray(self.array[self.index(window)])
        release_pages(self.array)
        if self.class_axis != "first":
            values = np.moveaxis(values, -1, 0) if self.class_axis else values[None]
        values = values[: self.shape[0]]
        if not self.has_gaps:
            return values
        gaps = np.isnan(values).any(axis=0)
        if self.nodata is not None:
            # A fill value such as 0 or 255 is also a real score of one class.
            gaps |= (np.any if self.nodata < 0 else np.all)(values == self.nodata, axis=0)
        if self.valid is not None:
            gaps |= self.valid[window] == 0
        return np.where(gaps, np.float32(np.nan), values)

    def scan(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield all the scores in bounded memory: some rows' place, and their values."""
        others = [slice(None)] * (len(self.shape) - 2)
        for rows in slabs(self.shape[1], math.prod(self.shape) // self.shape[1], _SCAN_ELEMENTS):
            yield rows, self.read((rows, *others))


def arrange(
    array: Sliceable, image: Shape, class_axis: str | int | None, batch: Decision
) -> ClassesFirst:
    """Find the axes of `array`: by an exact size, the batch's classes, its values, or its shape."""
    batch_axis, shape = _without_batch(tuple(array.shape), image)
    if len(shape) == len(image):
        return ClassesFirst(array, batch_axis, None, (1, *shape))
    first = ClassesFirst(array, batch_axis, "first", shape)
    last = ClassesFirst(array, batch_axis, "last", (shape[-1], *shape[:-1]))
    if class_axis is not None:
        return first if class_axis in ("first", 0) else last
    ends, rougher = [first, last], functools.cache(lambda: _rougher_end(first))
    for is_likely in (
        lambda end: end.shape[1:] == image,
        lambda end: end.shape[0] == batch.channels,
        lambda end: end.shape[0] == 1,
        lambda end: shape[0] == shape[-1] == batch.channels and end.class_axis == batch.class_axis,
        lambda end: end.class_axis == rougher(),
        lambda end: end.class_axis == batch.class_axis,
        # Networks often take square input. Which aspect is the nearer is no evidence.
        lambda end: match(end.shape[1:], image) > Match.NONE or len(set(end.shape[1:])) == 1,
        lambda end: 2 * end.shape[0] <= min(end.shape[1:]) and not _fits(shape, image),
    ):
        ends = [end for end in ends if is_likely(end)] or ends
        if len(ends) == 1:
            return ends[0]
    raise OpenQuestion(
        f"with a {size_text(image)} image, scores of shape {shape} could have their classes "
        'first or last; give `class_axis="first"` or `class_axis="last"`',
        "class_axis",
        CLASS_AXES,
    )


def _fits(shape: Shape, image: Shape) -> bool:
    return bool(match(shape[1:], image) or match(shape[:-1], image))


def _without_batch(shape: Shape, image: Shape) -> tuple[int | None, Shape]:
    spare_axes = len(shape) - len(image)
    if 0 not in shape and spare_axes in (0, 1):
        return None, shape
    if 0 not in shape and spare_axes == 2 and 1 in shape[:2]:
        axis = shape.index(1)  # nnU-Net saves a single slice after the classes.
        return axis, shape[:axis] + shape[axis + 1 :]
    cause = (
        f"the scores have shape {shape}, but must have the {len(image)} axes of the "
        f"{size_text(image)} image and at most one of classes, none of them empty"
    )
    if len(shape) == 4 and shape[-1] == 1:
        raise InputError(f"{cause}; turn Caffe's (W, H, C, 1) into (C, H, W) first")
    if spare_axes < 2:
        raise InputError(cause)
    remedy = "take one image's scores at a time, or give `spacing=` for a volume"
    raise OpenQuestion(f"{cause}; {remedy}", "spacing")


def _rougher_end(stored: ClassesFirst) -> str | None:
    """Tell the class axis by its jumps: neighbouring pixels score alike, but classes do not."""
    ends = stored.shape[0], stored.shape[-1]
    if min(ends) == 1 or max(ends) <= _PROBE_LINES:
        return None
    steps = [math.ceil(side / _PROBE_LINES) for side in stored.shape[1:-1]]
    probe = stored.read((*(slice(step // 2, None, step) for step in steps), slice(None)))
    probe = np.nan_to_num(probe.astype(np.float64), posinf=0, neginf=0)
    first, last = (np.abs(np.diff(probe, axis=axis)).mean() for axis in (0, -1))
    if first > _CLEARLY_ROUGHER * last:
        return "first"
    return "last" if last > _CLEARLY_ROUGHER * first else None
