"""Sharing work among threads. Kernels release the GIL, so they run side by side.

Each thread has a *share* of the cores, which it divides among the tasks that it starts. So tiles,
layers and lattices nest without being told a number, and together use no more than was given.
How the work is divided must never change its result.

joblib, which runs the batches, looks for results every 10 ms: longer than most of these tasks take.
"""

import contextlib
import functools
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, TypeVar

from spcrf._shared.checks import as_number

Item = TypeVar("Item")
T = TypeVar("T")

MAX_THREADS = 4096
LEAST_PIXELS = 1 << 15
"""A kernel's pass over fewer takes about as long as waking a thread."""


class _Own(threading.local):
    share = 1
    pool: ThreadPoolExecutor | None = None


_own = _Own()


class cached_property(functools.cached_property[T]):
    """Without the lock that Python 3.11 holds for all instances, which makes threads take turns."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        super().__init__(function)
        self.lock = contextlib.nullcontext()


def as_threads(threads: object) -> int:
    """Check the `threads` argument of a public function."""
    return as_number(threads, "`threads=`", int, 1, MAX_THREADS)


def share(pixels: int = LEAST_PIXELS) -> int:
    """Return how many threads the calling one may keep busy, with tasks of this size."""
    return _own.share if pixels >= LEAST_PIXELS else 1


@contextlib.contextmanager
def using(threads: int) -> Iterator[None]:
    """Give the calling thread this share. No thread outlives it, but after an error."""
    if threads == 1 or _own.pool:
        with _lent(threads, _own.pool):
            yield
        return
    pool = ThreadPoolExecutor(MAX_THREADS)  # It starts them as they are needed.
    try:
        with _lent(threads, pool):
            yield
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    pool.shutdown()


def in_threads(function: Callable[[Item], T], items: Sequence[Item], threads: int) -> list[T]:
    """Map long tasks. An error or Ctrl-C comes through at once, and cancels the rest."""
    with using(threads):
        return _map(function, items, joins_in=False)


def side_by_side(
    function: Callable[[Item], T], items: Sequence[Item], pixels: int = LEAST_PIXELS
) -> list[T]:
    """Map short tasks, each about so many pixels, on the caller's share. List the longest first."""
    if share(pixels) == 1:
        return [function(item) for item in items]
    return _map(function, items, joins_in=True)


def at_once(tasks: Sequence[Callable[[], Any]], pixels: int = LEAST_PIXELS) -> list[Any]:
    """Do the same for tasks that differ."""
    return side_by_side(operator.call, tasks, pixels)


def in_parts(function: Callable[[int, int], object], count: int, pixels_each: int = 1) -> None:
    """Call ``function(start, stop)`` on runs that together are `count` rows or blocks."""
    if _own.share == 1:
        function(0, count)
    else:
        _map(lambda run: function(run.start, run.stop), runs(count, pixels_each), joins_in=True)


def runs(count: int, pixels_each: int = 1) -> list[slice]:
    """Divide rows or blocks among as many of the caller's threads as they are worth."""
    parts = max(1, min(_own.share, count, count * pixels_each // LEAST_PIXELS))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


@contextlib.contextmanager
def _lent(threads: int, pool: ThreadPoolExecutor | None) -> Iterator[None]:
    before = _own.share, _own.pool
    _own.share, _own.pool = threads, pool
    try:
        yield
    finally:
        _own.share, _own.pool = before


def _map(function: Callable[[Item], T], items: Sequence[Item], joins_in: bool) -> list[T]:
    threads, pool = _own.share, _own.pool
    workers = min(threads, len(items))
    if workers < 2 or pool is None:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(reversed(range(len(items))))

    def work() -> None:
        while True:
            try:
                index = waiting.pop()
            except IndexError:
                return
            # A last round of fewer tasks divides all the threads among them.
            in_round = min(workers, len(items) - index // workers * workers)
            with _lent(threads // in_round, pool):
                results[index] = function(items[index])

    try:
        helpers = [pool.submit(work) for _ in range(workers - joins_in)]
        if joins_in:
            work()
        for helper in helpers if joins_in else as_completed(helpers):
            if not helper.cancel():
                helper.result()
    finally:
        waiting.clear()
    return results
