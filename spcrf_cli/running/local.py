"""Sharing this machine's cores among the files of a batch."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from spcrf_cli.running import memory

Item = TypeVar("Item")
T = TypeVar("T")

# With fewer files, in all or for each core, the first would keep the others waiting too long.
FILES_TO_FORK, FILES_A_FORK = 8, 3


def run_here(
    work: Callable[[Item, int], T],
    items: Sequence[Item],
    numbers: Iterator[int],
    cores: int,
    processes: bool,
) -> Generator[T]:
    """Yield the result for each numbered item. `work` is also told how many threads it may use."""
    if min(cores, len(items)) <= 1:
        yield from (work(items[number], cores) for number in numbers)
        return
    from spcrf_cli.running.forks import CAN_FORK, run_in_forks  # These load joblib.
    from spcrf_cli.running.workers import Workers

    forks = processes and CAN_FORK and len(items) >= max(FILES_TO_FORK, FILES_A_FORK * cores)
    count = min(cores, memory.room_for_forks() if forks else len(items))

    def work_on(number: int) -> T:
        return work(items[number], cores // count)

    if count == 1:
        yield from map(work_on, numbers)
    elif forks:
        # The first file loads or compiles the kernels, once for all the forks.
        yield work(items[next(numbers)], cores)
        yield from run_in_forks(work_on, numbers, len(items) - 1, count)
    else:
        with ThreadPoolExecutor(count) as executor:
            yield from Workers(executor, count).map(work_on, numbers)
