"""Which axis of a score array holds the classes, and how the others lie on the image."""

import enum
import math
from dataclasses import dataclass

import numpy as np

from spcrf._shared.arrays import Extent, Shape, Window, release_pages, size_text
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import Sliceable
from spcrf.scores.options import CLASS_AXES, FITS

_ASPECT_TOLERANCE = 1.15
_PROBE_SIDE = 32
_CLEARLY_ROUGHER = 2


class _Match(enum.IntEnum):
    NONE = 0
    ASPECT = 1
    STRIDE = 2  # One factor explains every side, to within a cell.
    EXACT = 3


@dataclass(frozen=True)
class ClassesFirst:
    """A score array, which may still be in its file, seen as (C, *size)."""

    array: Sliceable
    batch_axis: int | None
    class_axis: str | None  # "first", "last", or None if there is only one plane.
    shape: Shape

    def read(self, window: Window) -> np.ndarray:
        """Return all the classes in a window of the scores' own grid."""
        index: list = [*window]
        if self.class_axis:
            index.insert(0 if self.class_axis == "first" else len(index), slice(None))
        if self.batch_axis is not None:
            index.insert(self.batch_axis, 0)
        values = np.asarray(self.array[tuple(index)])
        release_pages(self.array)
        if self.class_axis is None:
            return values[None]
        return values if self.class_axis == "first" else np.moveaxis(values, -1, 0)


def arrange(
    array: Sliceable,
    image: Shape,
    class_axis: str | int | None = None,
    fit: str | None = None,
    usual: str | None = None,
) -> ClassesFirst:
    """Find the axes of `array`. If its shape and then its values leave them open, take `usual`."""
    batch_axis, shape = _without_batch(tuple(array.shape), image)
    if len(shape) == len(image):
        return ClassesFirst(array, batch_axis, None, (1, *shape))
    first = ClassesFirst(array, batch_axis, "first", shape)
    last = ClassesFirst(array, batch_axis, "last", (shape[-1], *shape[:-1]))
    if class_axis is None:
        likely = _likely_class_axes(shape, image, fit)
        class_axis = likely.pop() if len(likely) == 1 else _rougher_end(first) or usual
    if class_axis is None:
        raise OpenQuestion(
            f"with a {size_text(image)} image, scores of shape {shape} could have their classes "
            'first or last; give `class_axis="first"` or `class_axis="last"`',
            "class_axis",
            CLASS_AXES,
        )
    return first if class_axis in ("first", 0) else last


def extent_of(size: Shape, image: Shape, fit: str | None) -> Extent:
    """Return the part of scores of this size that the image spans."""
    if fit == "crop":
        scale = max(1.0, *np.divide(image, size))
        return tuple(
            (0, cells * side / max(side, round(cells * scale)))
            for side, cells in zip(image, size, strict=True)
        )
    if fit is None and not _match(size, image):
        raise _misfit(size_text(size), size, image)
    return tuple((0, cells) for cells in size)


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


def _match(size: Shape, image: Shape) -> _Match:
    if size == image:
        return _Match.EXACT
    scales = [cells / side for cells, side in zip(size, image, strict=True)]
    if size == image[::-1] or max(scales) > _ASPECT_TOLERANCE * min(scales):
        return _Match.NONE
    cells, sides = np.array(size), np.array(image)
    if max((cells - 1) / sides) < min((cells + 1) / sides):
        return _Match.STRIDE
    # Pipelines for volumes crop them to the body, and that must not pass for resizing.
    return _Match.ASPECT if len(image) == 2 else _Match.NONE


def _likely_class_axes(shape: Shape, image: Shape, fit: str | None) -> set[str]:
    sizes = {"first": shape[1:], "last": shape[:-1]}
    classes = {"first": shape[0], "last": shape[-1]}
    matches = {axis: _match(size, image) for axis, size in sizes.items()}
    best = max(matches.values())
    likely = {axis for axis in sizes if matches[axis] == best}
    # Networks often take square input, so a square grid is likely whatever the image's shape.
    squares = {axis for axis, size in sizes.items() if len(set(size)) == 1}
    if best == _Match.NONE:
        if fit is None:
            raise _misfit(str(shape), max(sizes.values(), key=math.prod), image)
        shortest = {axis for axis in sizes if 2 * classes[axis] <= sorted(shape)[1]}
        likely = squares or shortest or likely
    elif best < _Match.EXACT:
        # Scores of any other size were resized, and then the nearer aspect is no evidence.
        likely |= squares | {axis for axis in sizes if matches[axis]}
    return {axis for axis in likely if classes[axis] == 1} or likely


def _rougher_end(stored: ClassesFirst) -> str | None:
    """Tell the class axis by its jumps: neighbouring pixels score alike, but classes do not."""
    if stored.shape[0] == stored.shape[-1]:
        return None
    starts = [max(side - _PROBE_SIDE, 0) // 2 for side in stored.shape[1:]]
    probe = stored.read(tuple(slice(start, start + _PROBE_SIDE) for start in starts))
    probe = np.nan_to_num(probe.astype(np.float64), posinf=0, neginf=0)
    first, last = (np.abs(np.diff(probe, axis=axis)).mean() for axis in (0, -1))
    if first > _CLEARLY_ROUGHER * last:
        return "first"
    return "last" if last > _CLEARLY_ROUGHER * first else None


def _misfit(shown: str, size: Shape, image: Shape) -> OpenQuestion:
    remedy = 'give `fit="stretch"` if the network saw it stretched, or `fit="crop"` if padded'
    if _match(size[::-1], image):
        remedy = f"transpose the scores if their axes are reversed; otherwise {remedy}"
    if len(image) == 3:
        remedy += "; if it saw a part, crop the image to that"
    message = f"the scores are {shown} but the image is {size_text(image)}; {remedy}"
    return OpenQuestion(message, "fit", FITS)
