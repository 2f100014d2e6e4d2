"""Cache-aligned arrays, recycled from one image or tile to the next.

The C allocator gives large blocks back to the system, and faulting them in again is slow beside the
work on them. At most 256 MiB waits here for reuse.
"""

import ctypes
import math
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

_CACHE_LINE = 64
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


class _Loan:
    """Owns a block for as long as any array views it."""

    # Idle blocks by size and id, oldest first. A finalizer cannot take a lock, so each step below
    # is one atomic call, and a block belongs to the thread that pops it.
    spare: ClassVar[dict[tuple[int, int], np.ndarray]] = {}
    most_spare_bytes = 1 << 28

    def __init__(self, size: int) -> None:
        fitting = [key for key in reversed(list(self.spare)) if size <= key[0] <= 2 * size]
        best = min(fitting, key=lambda key: key[0], default=(0, 0))
        block = self.spare.pop(best, None)
        # With a little to spare, a new block will suit the next image too.
        self._block = np.empty(size + size // 8, np.uint8) if block is None else block
        self.__array_interface__ = self._block.__array_interface__

    def __del__(self) -> None:
        if not hasattr(self, "_block"):  # The allocation failed.
            return
        self.spare[len(self._block), id(self._block)] = self._block
        held = 0
        for key in reversed(list(self.spare)):
            held += key[0]
            if held > self.most_spare_bytes:
                self.spare.pop(key, None)
