"""Run tasks on this machine's cores, and yield their results in order."""

import operator
import os
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from typing import TypeVar

T = TypeVar("T")

CAN_FORK = sys.platform == "linux"  # macOS has fork too, but its libraries do not survive it
ROUNDS, MOST_TASKS_AT_ONCE = 8, 48


def run_in_threads(tasks: Iterator[Callable[[], T]], workers: int) -> Generator[T]:
    """For the kernels, which release the GIL. Threads share their compiled code."""
    import joblib

    parallel = joblib.Parallel(workers, "threading", return_as="generator")
    yield from parallel(joblib.delayed(task)() for task in tasks)


def run_in_forks(tasks: Iterator[Callable[[], T]], workers: int) -> Generator[T]:
    """For picklable work that holds the GIL. Unlike joblib's processes, forks start at once."""
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    listed = list(tasks)
    at_once = min(len(listed) // (ROUNDS * workers) + 1, MOST_TASKS_AT_ONCE)
    try:
        with ProcessPoolExecutor(workers, get_context("fork"), _end_with, (os.getpid(),)) as pool:
            yield from pool.map(operator.call, listed, chunksize=at_once)
    except BrokenExecutor as error:
        raise ChildProcessError(
            "a worker died, perhaps for want of memory; lower --jobs"
        ) from error


def _end_with(parent: int) -> None:
    """Make a worker process end with the command. Otherwise it would wait for ever."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
