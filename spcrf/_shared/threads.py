"""Sharing work among threads. Kernels release the GIL, so they run side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from spcrf._shared.checks import as_number

Item = TypeVar("Item")
T = TypeVar("T")

MAX_THREADS = 4096


def as_threads(threads: object) -> int:
    """Check the `threads` argument of a public function."""
    return as_number(threads, "`threads=`", int, 1, MAX_THREADS)


def in_threads(function: Callable[[Item], T], items: Sequence[Item], threads: int) -> list[T]:
    """Map a function over items. An error or Ctrl-C comes through at once, and cancels the rest."""
    if min(threads, len(items)) < 2:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(function, item) for item in items]
        for future in as_completed(futures):
            future.result()
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
