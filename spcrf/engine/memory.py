"""Cache-aligned arrays, recycled from one image to the next.

The C allocator gives large blocks back to the system, and faulting them in again is slow beside the
work on a small image. At most 256 MiB waits here for reuse.
"""

import math
from collections import deque

import numpy as np
from numpy.typing import DTypeLike

_CACHE_LINE = 64
_BYTES_KEPT_OF_EACH_SIZE = 1 << 25
# For each power of two from 256 KiB to 32 MiB. A deque needs no lock, which a finalizer can't take.
_SPARE: dict[int, deque[np.ndarray]] = {
    power: deque(maxlen=_BYTES_KEPT_OF_EACH_SIZE >> power) for power in range(18, 26)
}


def aligned(
    shape: tuple[int, ...], dtype: DTypeLike = np.float32, *, zeroed: bool = False
) -> np.ndarray:
    """Allocate an array that starts on a cache line, so that no vector straddles two."""
    size = int(math.prod(shape)) * np.dtype(dtype).itemsize
    power = (size - 1).bit_length()
    memory = np.asarray(_Loan(power)) if power in _SPARE else np.empty(size + _CACHE_LINE, np.uint8)
    array = np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)
    if zeroed:
        array.fill(0)
    return array


class _Loan:
    """Owns a block for as long as any array views it."""

    def __init__(self, power: int) -> None:
        self._spare = _SPARE[power]
        try:
            self._block = self._spare.pop()
        except IndexError:
            self._block = np.empty((1 << power) + _CACHE_LINE, np.uint8)
        self.__array_interface__ = self._block.__array_interface__

    def __del__(self) -> None:
        if hasattr(self, "_block"):  # It has none if the allocation failed.
            self._spare.append(self._block)
