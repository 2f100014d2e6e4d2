"""Run a batch on a Dask cluster, through joblib."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

import joblib
from joblib._dask import DaskDistributedBackend

from spcrf import InputError

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 3600  # workers may be waiting in a queue


class _Backend(DaskDistributedBackend):
    """joblib's backend, which would wait for ever on a task that Dask has given up."""

    def __init__(self, client: Any, on_loss: Callable[[Any], Any]) -> None:
        super().__init__(client=client, wait_for_workers_timeout=FIRST_WORKER_SECONDS)
        self.on_loss = on_loss

    def effective_n_jobs(self, n_jobs: int) -> int:
        # Told of just one worker, joblib would do the work here instead.
        return max(2, super().effective_n_jobs(n_jobs))

    def submit(self, func: Any, callback: Any = None) -> Any:
        def report_loss(future: Any) -> None:
            if future.exception():
                callback([self.on_loss(task) for task, _, _ in func.items])

        future = super().submit(func, callback)
        future.add_done_callback(report_loss)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise ConnectionError("the Dask scheduler has gone; start it, and run again")
        return super().retrieve_result_callback(out)


def run_on_cluster(
    address: str, tasks: Iterator[Callable[[], Any]], on_loss: Callable[[Any], Any]
) -> Iterator[Any]:
    """Yield each task's result in order, or `on_loss(task)` if it keeps killing its workers."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'spcrf[dask]'") from error
    # Each of these would log a lost connection as a traceback.
    for name in "distributed", "distributed.client", "asyncio", "tornado.application":
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}; check --scheduler") from error
    with client:
        if not client.nthreads():
            logging.getLogger("spcrf").info(f"Waiting for a worker to join {address}")
        parallel = joblib.Parallel(
            -1,
            _Backend(client, on_loss),
            return_as="generator",
            batch_size=1,
            pre_dispatch="4 * n_jobs + 256",  # enough for workers that join later
        )
        yield from parallel(joblib.delayed(task)() for task in tasks)
