"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    return numba.njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"})(function)


def inline(function: Callable[..., Any]) -> Any:
    return numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})(function)
