"""Run a batch on a Dask cluster."""

import logging
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from spcrf import InputError
from spcrf_cli.running.workers import Workers

Item = TypeVar("Item")
T = TypeVar("T")

CONNECT_SECONDS = 10
MOST_WORKERS = 2048  # enough for a large cluster, and for workers that join later


class _Cluster(Workers):
    """The executor is Dask's client. Each task is one file, so that it alone is `lost`."""

    def __init__(self, client: Any, lost: object) -> None:
        super().__init__(client, MOST_WORKERS)
        self._client, self._lost = client, lost

    def submit(self, func: Any, callback: Any = None) -> Any:
        future = self._client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> list[Any]:
        from distributed import KilledWorker

        return [self._lost] if isinstance(out.exception(), KilledWorker) else out.result()


def run_on_cluster(
    address: str, work: Callable[[Item], T], items: Iterable[Item], lost: T
) -> Generator[T]:
    """Yield each item's result in order, or `lost` for one that keeps killing its workers."""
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
        try:
            yield from _Cluster(client, lost).map(work, items)
        except Exception as error:  # Dask has several for a lost connection
            if client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            raise ConnectionError("the Dask scheduler has gone; start it, and run again") from error
