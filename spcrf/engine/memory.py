"""Cache-aligned arrays, recycled from one image or tile to the next.

The C allocator gives large blocks back to the system, and faulting them in again is slow beside the
work on them. At most 256 MiB waits here for reuse.
"""

import bisect
import ctypes
import itertools
import math
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

_CACHE_LINE = 64
_LEAST_ALIGNED_ITEMS = 1 << 14
_RECYCLED_SIZES = range(1 << 17, 1 << 26)


def aligned(
    shape: tuple[int, ...], dtype: DTypeLike = np.float32, *, zeroed: bool = False
) -> np.ndarray:
    """Allocate an array that starts on a cache line, so that no vector straddles two."""
    size = int(math.prod(shape)) * np.dtype(dtype).itemsize + _CACHE_LINE
    memory = np.asarray(_Loan(size)) if size in _RECYCLED_SIZES else np.empty(size, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))  # Quicker than NumPy's.
    array = np.ndarray(shape, dtype, memory, -address % _CACHE_LINE)
    if zeroed:
        array.fill(0)
    return array


def streamed(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Allocate an array that kernels pass through in order. A small one is not worth aligning."""
    is_small = math.prod(shape) < _LEAST_ALIGNED_ITEMS
    return np.empty(shape, dtype) if is_small else aligned(shape, dtype)


def release_spare() -> None:
    """Give the idle blocks back, before long work that allocates in other ways."""
    _Loan.spare.clear()


class _Loan:
    """Owns a block for as long as any array views it."""

    # Idle blocks by size, oldest first. A finalizer cannot take a lock, so each step below is one
    # atomic call, and a block belongs to the thread that pops it.
    spare: ClassVar[dict[int, np.ndarray]] = {}
    most_spare_bytes = 1 << 28
    _odd_bytes = itertools.cycle(range(4096))  # These keep the sizes apart.

    def __init__(self, size: int) -> None:
        sizes = sorted(self.spare)
        place = bisect.bisect_left(sizes, size)
        fits = place < len(sizes) and sizes[place] <= 2 * size
        block = self.spare.pop(sizes[place], None) if fits else None
        if block is None:  # With a little to spare, it will suit the next image too.
            block = np.empty(size + size // 8 + next(self._odd_bytes), np.uint8)
        self._block, self.__array_interface__ = block, block.__array_interface__

    def __del__(self) -> None:
        if not hasattr(self, "_block"):  # The allocation failed.
            return
        self.spare[len(self._block)] = self._block
        sizes = list(self.spare)
        excess = sum(sizes) - self.most_spare_bytes
        for size in sizes:
            if excess <= 0:
                break
            self.spare.pop(size, None)
            excess -= size
