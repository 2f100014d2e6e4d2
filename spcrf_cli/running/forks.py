"""Workers that are forks of the command. They start at once, with all that it has loaded."""

import ctypes
import gc
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

from spcrf.engine.memory import release_spare
from spcrf_cli.running import memory
from spcrf_cli.running.workers import Workers

T = TypeVar("T")

# macOS has fork too, but its libraries do not survive it. Locks between processes live in /dev/shm.
CAN_FORK = sys.platform == "linux" and os.access("/dev/shm", os.W_OK)

_SHARE_OF_THE_REST, _LARGEST_BUNDLE = 1 / 4, 32
_PR_SET_PDEATHSIG = 1

_inherited: Callable[[int], Any]


class _Forks(Workers):
    """Files go out in bundles, to spare the parent. These shrink, so that all end together."""

    def __init__(self, executor: Executor, count: int, files: int) -> None:
        super().__init__(executor, count)
        self._left = files

    def compute_batch_size(self) -> int:
        return min(int(_SHARE_OF_THE_REST * self._left / self.count) + 1, _LARGEST_BUNDLE)

    def submit(self, func: Any, callback: Any = None) -> Any:
        self._left -= len(func)
        return super().submit(func, callback)


def run_in_forks(
    work: Callable[[int], T], numbers: Iterable[int], files: int, forks: int
) -> Generator[T]:
    """Yield the results for so many files. Only their numbers and results are pickled."""
    context = get_context("fork")
    release_spare()  # Each fork would copy these blocks before it overwrote them.
    gc.freeze()  # A collection would copy every page that the forks share.
    try:
        with (
            memory.shared_among(forks, context),
            ProcessPoolExecutor(forks, context, _begin, (work, os.getpid())) as executor,
        ):
            yield from _Forks(executor, forks, files).map(_work, numbers)
    except BrokenExecutor as error:
        raise ChildProcessError(
            "a worker died, perhaps for want of memory; lower --jobs"
        ) from error
    finally:
        gc.unfreeze()


def _begin(work: Callable[[int], Any], parent: int) -> None:
    global _inherited
    _inherited = work
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # End with the command.
    if os.getppid() != parent:
        os._exit(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # It would wait for threads that a fork does not have.


def _work(number: int) -> Any:
    return _inherited(number)
