"""Taking in the arrays that callers have, and walking through large ones in bounded memory."""

import copy
import math
import mmap
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from spcrf._shared.errors import InputError

T = TypeVar("T")

Shape = tuple[int, ...]
Window = tuple[slice, ...]
# For each axis, where an image starts and stops in another grid, whose cells' edges are whole.
Extent = tuple[tuple[float, float], ...]

# Small enough to stay in the processor's cache between two passes.
SLAB_ELEMENTS = 2**18
LARGE_FILE_BYTES = 2**27
MOST_COPIED_BYTES = 2**30


class OnDevice:
    """A tensor outside main memory. It shows its shape and type, and copies only what is sliced."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.shape = tensor, tuple(tensor.shape)
        self.dtype = as_array(tensor.new_empty(0, device="cpu"), "a tensor").dtype

    def __getitem__(self, window: Window) -> np.ndarray:
        return as_array(self.tensor[window], "a tensor")


def inspect_array(values: Any, name: str) -> np.ndarray | OnDevice:
    """Do what `as_array` does, but leave a GPU's tensor where it is."""
    return as_array(values, name) if getattr(values, "is_cpu", True) else OnDevice(values)


def as_array(values: Any, name: str) -> np.ndarray:
    """View an array, tensor or Pillow image as an array of real numbers. Torch is not imported."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() < 4:
            values = values.float()  # NumPy has no bfloat16
    array = values if isinstance(values, np.memmap) else np.asarray(values)
    if array.dtype.kind not in "buif":
        found = array.dtype if isinstance(values, np.ndarray) else type(values).__name__
        raise InputError(f"{name} must be an array of real numbers, not {found}")
    return array


def snapshot(value: T, *inputs: object) -> T:
    """Copy all the arrays in an object, but for those `inputs` that are huge or still unread."""

    def is_copied(array: object) -> bool:
        limit = LARGE_FILE_BYTES if isinstance(array, np.memmap) else MOST_COPIED_BYTES
        return isinstance(array, np.ndarray) and array.nbytes <= limit

    shared = {id(each): each for each in inputs if not is_copied(each)}
    return copy.deepcopy(value, shared)


def slabs(length: int, row_size: int, elements: int = SLAB_ELEMENTS) -> Iterator[slice]:
    """Split ``length`` rows of ``row_size`` elements into runs of about ``elements``."""
    step = max(1, elements // max(1, row_size))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def row_slabs(array: np.ndarray) -> Iterator[slice]:
    """Split an array along its first axis, releasing a mapped file's pages on the way."""
    for rows in slabs(len(array), math.prod(array.shape[1:])):
        yield rows
        release_pages(array)


def release_pages(array: object) -> None:
    """Keep a large memory-mapped file from filling the resident set as it is read or written."""
    # A copy-on-write map holds changes that exist nowhere else.
    if not isinstance(array, np.memmap) or array.mode == "c" or array.nbytes < LARGE_FILE_BYTES:
        return
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)


def size_text(shape: Sequence[int]) -> str:
    """Write a size for a message, as ``375 x 500``."""
    return " x ".join(map(str, shape))


def relative_steps(spacing: Sequence[float] | None) -> tuple[float, ...]:
    """Return the distance between samples along each axis, in units of the finest one."""
    steps = np.ones(2) if spacing is None else np.asarray(spacing)
    is_numbers = steps.shape in ((2,), (3,)) and steps.dtype.kind in "uif"
    if not is_numbers or not all(0 < step < math.inf for step in steps):
        raise InputError(f"`spacing=` must be a positive number for each axis, not {spacing}")
    return tuple((steps / steps.min()).tolist())


def box_of(mask: np.ndarray) -> Window:
    """Return the tightest window around a mask. An empty mask's is ``0:0`` on every axis."""
    box: Window = ()
    for axis in range(mask.ndim):
        others = tuple(other for other in range(mask.ndim) if other != axis)
        used = np.flatnonzero(mask[box].any(axis=others))
        if not len(used):
            return (slice(0, 0),) * mask.ndim
        box += (slice(int(used[0]), int(used[-1]) + 1),)
    return box


def grown(box: Window, margin: int, shape: Shape) -> Window:
    """Return a box with a margin on every side, as far as the image reaches."""
    spans = zip(box, shape, strict=True)
    return tuple(slice(max(s.start - margin, 0), min(s.stop + margin, side)) for s, side in spans)


def moved(box: Window, steps: Sequence[int]) -> Window:
    return tuple(slice(s.start + n, s.stop + n) for s, n in zip(box, steps, strict=True))


def overlap(box: Window, other: Window) -> Window:
    spans = zip(box, other, strict=True)
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in spans)


def edge_length(labels: np.ndarray) -> int:
    """Count the pairs of neighbours, along each axis, whose labels differ."""
    return sum(int(np.count_nonzero(np.diff(labels, axis=axis))) for axis in range(labels.ndim))
