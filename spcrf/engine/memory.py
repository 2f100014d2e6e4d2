"""Cache-aligned arrays, recycled from one image or tile to the next.

The C allocator gives large blocks back to the system, and faulting them in again is slow beside the
work on them. At most 256 MiB waits here for reuse.
"""

import math
from collections import deque
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

_CACHE_LINE = 64
_POWERS = range(18, 27)  # Blocks come in powers of two, from 256 KiB to 64 MiB.


def aligned(
    shape: tuple[int, ...], dtype: DTypeLike = np.float32, *, zeroed: bool = False
) -> np.ndarray:
    """Allocate an array that starts on a cache line, so that no vector straddles two."""
    size = int(math.prod(shape)) * np.dtype(dtype).itemsize
    power = (size - 1).bit_length()
    memory = np.asarray(_Loan(power)) if power in _POWERS else np.empty(size + _CACHE_LINE, "B")
    array = np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)
    if zeroed:
        array.fill(0)
    return array


class _Loan:
    """Owns a block for as long as any array views it."""

    # A deque needs no lock, which a finalizer cannot take.
    spare: ClassVar[dict[int, deque[np.ndarray]]] = {power: deque() for power in _POWERS}
    most_spare_bytes = 1 << 28

    def __init__(self, power: int) -> None:
        self._power = power
        try:
            self._block = self.spare[power].pop()
        except IndexError:
            self._block = np.empty((1 << power) + _CACHE_LINE, np.uint8)
        self.__array_interface__ = self._block.__array_interface__

    def __del__(self) -> None:
        if hasattr(self, "_block"):  # It has none if the allocation failed.
            self.spare[self._power].append(self._block)
        while True:
            held = {power: len(blocks) << power for power, blocks in self.spare.items()}
            if sum(held.values()) <= self.most_spare_bytes:
                return
            try:
                self.spare[max(held, key=held.__getitem__)].popleft()
            except IndexError:  # Another thread took it.
                continue
