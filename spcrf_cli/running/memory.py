"""Keep a batch within the free memory. Results never depend on how much there is."""

import ctypes
import math
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spcrf._shared.arrays import LARGE_FILE_BYTES, slabs
from spcrf_cli.errors import writing

USABLE_SHARE = 0.8
ALWAYS_FREE = 2**29  # small batches need not ask the system
FORK_BYTES = 2**28  # what a worker process keeps between files


class _Ledger(NamedTuple):
    """The bytes that the files in work may take. `idle` is what the workers hold besides."""

    changed: threading.Condition
    reserved: ctypes.c_int64
    idle: int = 0


_ledger = _Ledger(threading.Condition(), ctypes.c_int64())


@contextmanager
def reserve(size_with: Callable[[int], int], threads: int = 1) -> Iterator[int]:
    """Wait until a file fits or no other is in work, and yield how many threads it may use.

    `size_with` gives its peak bytes for a number of threads.
    """
    while threads > 1 and not _fits(size_with(threads)):
        threads -= 1
    size = size_with(threads)
    changed, reserved, _ = _ledger
    with changed:
        changed.wait_for(lambda: not reserved.value or _fits(reserved.value + size))
        reserved.value += size
    try:
        yield threads
    finally:
        with changed:
            reserved.value -= size
            changed.notify_all()


def room_for_forks() -> int:
    """Return how many worker processes leave at least half of the memory for their files."""
    return max(1, int(budget() / (2 * FORK_BYTES)))


@contextmanager
def shared_among(forks: int, context: Any) -> Iterator[None]:
    """Let the forks that a multiprocessing context makes meanwhile `reserve` from one budget."""
    global _ledger
    own = _ledger
    _ledger = _Ledger(context.Condition(), context.RawValue(ctypes.c_int64), forks * FORK_BYTES)
    try:
        yield
    finally:
        _ledger = own


def zeros(shape: tuple[int, ...], folder: Path) -> np.ndarray:
    """Return float32 zeros. A large array lives in a nameless file in `folder`."""
    size = 4 * math.prod(shape)
    if size < LARGE_FILE_BYTES:
        return np.zeros(shape, np.float32)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            # A full disk is an error here, but would be a crash once the file is mapped.
            for part in slabs(size, 1):
                file.write(bytes(part.stop - part.start))
            file.flush()
            return np.memmap(file, np.float32, "r+", shape=shape)


def _fits(size: int) -> bool:
    return size <= ALWAYS_FREE or size + _ledger.idle <= budget()


@cache
def budget() -> float:
    """Return the bytes that all workers together may use."""
    import psutil

    return USABLE_SHARE * min(psutil.virtual_memory().available, *group_limits(), float("inf"))


def group_limits(root: Path = Path("/")) -> list[int]:
    """Return the limits that Docker, Slurm and the like put on this process's control groups."""
    limits = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            file = "memory.limit_in_bytes" if controller else "memory.max"
            for level in (group, *group.parents):
                with suppress(OSError, ValueError):
                    path = root / "sys/fs/cgroup" / controller / level / file
                    limits.append(int(path.read_text()))
    return limits
