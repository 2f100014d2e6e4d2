"""Which axis of a score array holds the classes, and how the others lie on the image."""

import enum
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from spcrf.arrays import Shape, Window, release_pages, size_text
from spcrf.errors import InputError
from spcrf.scores.options import AmbiguousScores

_ASPECT_TOLERANCE = 1.15


class _Match(enum.IntEnum):
    NONE = 0
    ASPECT = 1
    STRIDE = 2  # One factor explains every side, to within a cell.
    EXACT = 3


@dataclass(frozen=True)
class ClassesFirst:
    """A score array, which may still be in its file, seen as (C, *size)."""

    array: Any
    batch_axis: int | None
    class_axis: str | None  # "first", "last", or None if there is only one plane.
    shape: Shape

    def read(self, window: Window) -> np.ndarray:
        """Return all the classes in a window of the scores' own grid."""
        index: list[slice | int] = [*window]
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
    array: Any, image: Shape, class_axis: str | int | None, fit: str | None
) -> ClassesFirst:
    """Find the axes of `array`, from its shape alone."""
    batch_axis, shape = _without_batch(tuple(array.shape), image)
    if len(shape) == len(image):
        return ClassesFirst(array, batch_axis, None, (1, *shape))
    if class_axis is None:
        class_axis = _guess_class_axis(shape, image, fit)
    if class_axis in ("first", 0):
        return ClassesFirst(array, batch_axis, "first", shape)
    return ClassesFirst(array, batch_axis, "last", (shape[-1], *shape[:-1]))


def covered_shape(size: Shape, image: Shape, fit: str | None) -> Shape:
    """Return the pixels that scores of this size cover, from the image's first corner."""
    if fit == "crop":
        scale = max(1.0, *np.divide(image, size))
        return tuple(
            max(side, round(cells * scale)) for side, cells in zip(image, size, strict=True)
        )
    if fit is None and not _match(size, image):
        raise _misfit(size_text(size), size, image)
    return image


def fits(shape: Shape, image: Shape, class_axis: str | int | None = None) -> bool:
    """Tell whether scores of this shape, class axis included, suit an image without `fit`."""
    try:
        shape = _without_batch(tuple(shape), image)[1]
    except InputError:
        return False
    if len(shape) == len(image):
        return bool(_match(shape, image))
    first = class_axis in (None, "first", 0) and _match(shape[1:], image)
    return bool(first or (class_axis in (None, "last", -1) and _match(shape[:-1], image)))


def _without_batch(shape: Shape, image: Shape) -> tuple[int | None, Shape]:
    if 0 not in shape and len(shape) - len(image) in (0, 1):
        return None, shape
    if 0 not in shape and len(shape) == len(image) + 2:
        # nnU-Net saves a single slice after the classes, and Caffe its batch last.
        for axis in 0, 1, len(shape) - 1:
            if shape[axis] == 1:
                return axis, shape[:axis] + shape[axis + 1 :]
    hint = "; save one image a file, or give `spacing=` for a volume" if len(shape) > 3 else ""
    raise InputError(
        f"the scores have shape {shape}, but must have the {len(image)} axes of the "
        f"{size_text(image)} image and at most one of classes, none of them empty{hint}"
    )


def _match(size: Shape, image: Shape) -> _Match:
    if size == image:
        return _Match.EXACT
    if size == image[::-1]:
        return _Match.NONE
    cells, sides = np.array(size), np.array(image)
    if (
        max((cells - 1) / sides) < min((cells + 1) / sides)
        and _skew(size, image) <= _ASPECT_TOLERANCE
    ):
        return _Match.STRIDE
    return _Match.ASPECT if _skew(size, image) <= _ASPECT_TOLERANCE else _Match.NONE


def _skew(size: Shape, image: Shape) -> float:
    scales = np.divide(size, image)
    return scales.max() / scales.min()


def _guess_class_axis(shape: Shape, image: Shape, fit: str | None) -> str:
    sizes = {"first": shape[1:], "last": shape[:-1]}
    matches = {axis: _match(size, image) for axis, size in sizes.items()}
    best = max(matches.values())
    likely = {axis for axis in sizes if matches[axis] == best}
    # Networks often take square input, so a square grid is likely whatever the image's shape.
    squares = {axis for axis, size in sizes.items() if size[-1] == size[-2]}
    if best == _Match.NONE:
        if fit is None:
            raise _misfit(str(shape), min(sizes.values(), key=lambda size: -math.prod(size)), image)
        fewest = {
            axis
            for axis, end in zip(sizes, (0, -1), strict=True)
            if 2 * shape[end] <= sorted(shape)[1]
        }
        likely = squares or fewest or likely
    elif best < _Match.EXACT:
        likely |= squares
    if len(likely) > 1 and (shape[0] == 1) != (shape[-1] == 1):
        return "first" if shape[0] == 1 else "last"
    if len(likely) > 1:
        raise AmbiguousScores(
            f"with a {size_text(image)} image, scores of shape {shape} could have their classes "
            'first or last; give `class_axis="first"` or `class_axis="last"`'
        )
    return likely.pop()


def _misfit(shown: str, size: Shape, image: Shape) -> InputError:
    swapped = "transpose them if rows and columns are swapped, or " * bool(
        _match(size[::-1], image)
    )
    return InputError(
        f"the scores are {shown} but the image is {size_text(image)}, which is another shape; "
        f'{swapped}give `fit="stretch"` if the network saw the image stretched, or `fit="crop"` if '
        "it saw it padded"
    )
