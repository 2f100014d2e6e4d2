"""Run a batch on a Dask cluster."""

import itertools
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from typing import TypeVar

from spcrf import InputError

T = TypeVar("T")

CONNECT_SECONDS = 10
TASKS_AHEAD = 4096  # enough for a large cluster, and for workers that join later


def run_on_cluster(address: str, tasks: Iterator[Callable[[], T]], lost: T) -> Generator[T]:
    """Yield each task's result in order, or `lost` for one that keeps killing its workers."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'spcrf[dask]'") from error
    # Each of these would log a lost connection as a traceback.
    for name in "distributed", "distributed.client", "asyncio", "tornado.application":
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}; check --scheduler") from error
    # joblib's Dask backend would wait for ever on a task that Dask has given up.
    with client:
        if not client.nthreads():
            logging.getLogger("spcrf").info(f"Waiting for a worker to join {address}")
        futures = (client.submit(task, pure=False) for task in tasks)
        try:
            pending = deque(itertools.islice(futures, TASKS_AHEAD))
            while pending:
                future = pending.popleft()
                yield lost if isinstance(future.exception(), KilledWorker) else future.result()
                pending.extend(itertools.islice(futures, 1))
        except Exception as error:  # Dask has several for a lost connection
            if client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise ConnectionError("the Dask scheduler has gone; start it, and run again") from error
