"""Arrays that stay in their files, and are read a window at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType

import numpy as np

from spcrf import InputError
from spcrf._shared.arrays import Shape, Window
from spcrf_cli.errors import reading

CUT_SHORT = "the file is cut short or damaged; save or copy it again"
MAPPED_BYTES = 2**26  # mapped pages count as resident memory, so few are mapped at once


@dataclass(frozen=True)
class FileArray:
    """An array of which only the header has been read. It takes `...` or a tuple as its index."""

    path: Path
    shape: Shape
    dtype: np.dtype
    read: Callable[[Window], np.ndarray]  # takes a slice for each axis, with all bounds given

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, key: EllipsisType | tuple[int | slice, ...]) -> np.ndarray:
        index = (*(() if key is ... else key), *[slice(None)] * self.ndim)[: self.ndim]
        picked = [range(size)[part] for size, part in zip(self.shape, index, strict=True)]
        spans = (part if isinstance(part, range) else range(part, part + 1) for part in picked)
        window = tuple(slice(span.start, span.stop, span.step) for span in spans)
        with reading(self.path, "pixels"):
            values = self.read(window)
        return values.reshape([len(part) for part in picked if isinstance(part, range)])

    def view(self, index: tuple[int | slice, ...], order: Sequence[int] = ()) -> "FileArray":
        """Return a part, still unread, with its axes in another `order` if one is given."""
        picked = [range(size)[part] for size, part in zip(self.shape, index, strict=True)]
        spans = {axis: part for axis, part in enumerate(picked) if isinstance(part, range)}
        axes = [[*spans][position] for position in order] or [*spans]

        def read(window: Window) -> np.ndarray:
            stored = list(index)
            for axis, part in zip(axes, window, strict=True):
                span = spans[axis][part]
                stored[axis] = slice(span.start, span.stop, span.step)
            return self[tuple(stored)].transpose(order or range(len(axes)))

        return FileArray(self.path, tuple(len(spans[axis]) for axis in axes), self.dtype, read)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


def window_shape(window: Window) -> list[int]:
    return [len(range(part.start, part.stop, part.step)) for part in window]


def decoded_whole(
    path: Path, shape: Shape, dtype: np.dtype, decode: Callable[[], np.ndarray]
) -> FileArray:
    """Return an array whose format has no windows. Cache `decode` if several will be read."""
    return FileArray(path, shape, dtype, lambda window: decode()[window])


def check_length(needed: int, stored: int) -> None:
    if (missing := needed - stored) > 0:
        raise InputError(f"the file is cut short by {missing:,} bytes; save or copy it again")


def stored_raw(
    path: Path, offset: int, shape: Shape, dtype: np.dtype, fortran: bool = False
) -> FileArray:
    """Return the array whose uncompressed values start at byte `offset` of the file."""
    check_length(offset + math.prod(shape) * dtype.itemsize, path.stat().st_size)
    order = slice(None, None, -1 if fortran else 1)
    stored = shape[order]

    def read(window: Window) -> np.ndarray:
        window = window[order]
        values = np.empty(window_shape(window), dtype.newbyteorder("="))
        if values.size == math.prod(shape):
            values = np.fromfile(path, dtype, values.size, offset=offset).reshape(stored)
        elif values.size:
            # Cut the window, along its slowest axes, into pieces that each span few pages.
            strides = [math.prod(stored[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]
            axis = sum(stride > MAPPED_BYTES for stride in strides)
            step = MAPPED_BYTES // strides[axis]
            for outer in np.ndindex(values.shape[:axis]):
                for start in range(0, values.shape[axis], step):
                    piece = (*outer, slice(start, start + step))
                    values[piece] = np.memmap(path, dtype, "r", offset, stored)[window][piece]
        values = values.astype(dtype.newbyteorder("="), copy=False)
        return values.T if fortran else values

    return FileArray(path, shape, dtype.newbyteorder("="), read)
