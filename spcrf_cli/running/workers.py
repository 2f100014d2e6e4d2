"""The one way in which a batch runs in parallel: joblib deals its files out to an executor."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
T = TypeVar("T")


class Workers(joblib.ParallelBackendBase):
    """Threads, forks or a cluster, as joblib sees them.

    Its own processes take a second to start, and its own Dask backend waits for ever on a task
    that Dask has given up.
    """

    supports_retrieve_callback = True

    def __init__(self, executor: Executor, count: int) -> None:
        super().__init__(nesting_level=0)
        self.executor, self.count = executor, count

    def map(self, function: Callable[[Item], T], items: Iterable[Item]) -> Generator[T]:
        """Yield the results in order. Items are taken only a little ahead of the work."""
        parallel = joblib.Parallel(self.count, self, "generator", pre_dispatch=2 * self.count)
        yield from parallel(map(joblib.delayed(function), items))

    def effective_n_jobs(self, n_jobs: int) -> int:
        return self.count

    def submit(self, func: Callable[[], list[T]], callback: Any = None) -> Future[list[T]]:
        future = self.executor.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[list[T]]) -> list[T]:
        return out.result()
