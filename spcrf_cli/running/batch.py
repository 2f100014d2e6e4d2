"""Run one function over many files: in parallel, resumably, and past the files that fail."""

import itertools
import logging
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from spcrf import InputError
from spcrf_cli.datasets.pairing import Pair, Source, pair_files, read_list
from spcrf_cli.errors import DiskFull, FileError, describe
from spcrf_cli.running.guard import check_folders
from spcrf_cli.running.local import run_here
from spcrf_cli.running.making import Job, Maker
from spcrf_cli.running.outputs import Output
from spcrf_cli.running.recipes import Recipe
from spcrf_cli.running.records import stale_among

log = logging.getLogger("spcrf")

T = TypeVar("T")

MANY_RECORDS = 500  # enough to pay for forks to read them


class Failure(NamedTuple):
    message: str
    ends_batch: bool = False
    is_named: bool = False  # whether the message says which file


_LOST = Failure("its workers died; give them more memory, and run again")


@dataclass
class Batch:
    """The options that batch commands share, and the failures so far."""

    jobs: int | None = None
    quiet: bool = False
    stamp: Path | None = None
    overwrite: bool = False
    list_file: Path | None = None
    suffixes: Sequence[str] = ()
    shard: tuple[int, int] = (0, 1)  # counted from 0
    scheduler: str | None = None
    failures: list[str] = field(default_factory=list, init=False)

    @cached_property
    def cores(self) -> int:
        """The value of --jobs, by default the cores that this process may use."""
        if self.jobs:
            return self.jobs
        import joblib

        return joblib.cpu_count()

    def pair(
        self, *sources: Source, outputs: Mapping[str, Path] = {}, exclude: Sequence[Path] = ()
    ) -> list[Pair]:
        """Pair the files of every shard, by --list and --suffix, past the folders of `outputs`."""
        check_folders(outputs)
        pairs = pair_files(
            *(source._replace(root=self._shared(source.root)) for source in sources),
            stems=read_list(self.list_file) if self.list_file else None,
            suffixes=self.suffixes,
            exclude=[*outputs.values(), *exclude],
        )
        stale = stale_among([path for pair in pairs for path in pair.paths])
        for index, pair in enumerate(pairs if stale else ()):
            for path in stale.intersection(pair.paths):
                problem = (
                    f"{path}: it is stale, since the run that was to replace it failed or was "
                    "stopped; run that again, or leave the file out with --list"
                )
                pairs[index] = Pair(pair.stem, problem=problem)
        return pairs

    def map(
        self, function: Callable[[Pair], T], pairs: Sequence[Pair], *, processes: bool = False
    ) -> Iterator[tuple[Pair, T]]:
        """Yield each pair with its result, in order. One that fails is noted for `check`.

        With `processes`, many files run in forks, which scale past the GIL. Then only the result
        comes back, and it must be picklable. For a cluster, `function` must be too.
        """
        return self._map(lambda pair, _: function(pair), pairs, processes)

    def make(
        self,
        function: Job,
        pairs: Sequence[Pair],
        folders: Mapping[str, Path],
        settings: Mapping[str, object],
        shared_inputs: Sequence[Path] = (),
        *,
        processes: bool = True,
    ) -> dict[Pair, Any]:
        """Write whatever is missing or out of date in this shard, and return those pairs' notes.

        `function` takes a pair and a number of threads, and returns a product for each role in
        `folders`. Its result may depend only on the pair's files, `shared_inputs` and `settings`.
        It may run in another process, unless `processes` is false, so whatever else it has to tell
        goes in a `Noted`.
        """
        index, count = self.shard
        pairs = pairs[index::count]
        shared = {role: self._shared(folder) for role, folder in folders.items()}
        maker = Maker(function, shared, Recipe.of(settings, shared_inputs), self.overwrite)
        due = self._claim(maker, pairs, processes)
        made = dict(self._map(maker.prepared(list(due)).make, list(due), processes))
        failed = [(pair, output) for pair in due if pair not in made for output in maker.due(pair)]
        call_is_sound = bool(made) or len(due) < len(pairs) or count > 1  # other shards may succeed
        for pair, output in failed:
            if output.role in due[pair]:
                maker.unmark(pair, output, call_is_sound)
        places = ", ".join(map(str, folders.values()))
        log.info(f"{len(made)} written, {len(pairs) - len(due)} up to date, in {places}")
        _report_older([output for _, output in failed])
        return made

    def progress(self, total: int | None, unit: str = "file") -> AbstractContextManager[Any]:
        """Return a context that gives a tqdm bar on a terminal, and None elsewhere."""
        if self.quiet or total in (0, 1) or not sys.stderr.isatty():
            return nullcontext()
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # Its thread could hold a lock while the command forks.
        # Its own lock is shared between processes, and reported as leaked after a Ctrl-C.
        tqdm.set_lock(threading.RLock())
        return tqdm(total=total, unit=unit, leave=False, dynamic_ncols=True)

    def check(self) -> None:
        """If any file has failed, list the failures and exit with status 1."""
        if self.failures:
            for failure in self.failures:
                click.echo(f"Error: {failure}", err=True)
            log.info(f"{len(self.failures)} failed")
            raise click.exceptions.Exit(1)

    def finish(self) -> None:
        self.check()
        if self.stamp:
            self.stamp.parent.mkdir(parents=True, exist_ok=True)
            self.stamp.touch()

    def _shared(self, path: Path) -> Path:
        # A cluster's workers have working folders of their own.
        return path.absolute() if self.scheduler else path

    def _claim(self, maker: Maker, pairs: Sequence[Pair], processes: bool) -> dict[Pair, list[str]]:
        """Return the pairs that are due, each with the roles that this has marked as stale."""
        if not any(map(os.path.exists, maker.folders.values())):
            return {pair: [] for pair in pairs}
        cores = self.cores if len(pairs) >= MANY_RECORDS else 1
        numbers = iter(range(len(pairs)))
        claims = run_here(lambda pair, _: maker.claim(pair), pairs, numbers, cores, processes)
        return {pair: new for pair, new in zip(pairs, claims, strict=True) if new is not None}

    def _map(
        self, function: Callable[[Pair, int], T], pairs: Sequence[Pair], processes: bool
    ) -> Iterator[tuple[Pair, T]]:
        self.failures += [pair.problem for pair in pairs if pair.problem]
        pairs = [pair for pair in pairs if not pair.problem]
        ended = False
        numbers = itertools.takewhile(lambda _: not ended, range(len(pairs)))
        results = self._run(partial(_attempt, function), pairs, numbers, processes)
        with closing(results), self.progress(len(pairs)) as bar:
            for result, pair in zip(results, pairs, strict=False):
                if not isinstance(result, Failure):
                    yield pair, result
                elif not ended:  # after that, only the files that had begun come in
                    name = "" if result.is_named else f"{(*pair.paths, pair.stem)[0]}: "
                    self.failures.append(name + result.message)
                    ended = result.ends_batch
                if bar:
                    bar.set_postfix_str(f"{len(self.failures)} failed" * bool(self.failures), False)
                    bar.update()

    def _run(
        self,
        attempt: Callable[[Pair, int], T | Failure],
        pairs: Sequence[Pair],
        numbers: Iterator[int],
        processes: bool,
    ) -> Generator[T | Failure]:
        if self.scheduler and pairs:
            from spcrf_cli.running.cluster import run_on_cluster

            chosen = (pairs[number] for number in numbers)
            return run_on_cluster(self.scheduler, lambda pair: attempt(pair, 1), chosen, _LOST)
        return run_here(attempt, pairs, numbers, self.cores, processes)


def _report_older(outputs: Sequence[Output]) -> None:
    """Say what lies where the failed files' results should."""
    records = [output.record() for output in outputs]
    if stale := [path for record in records for path in record.stale_paths()]:
        names = ", ".join(map(str, stale[:5])) + ", ..." * (len(stale) > 5)
        log.warning(f"{len(stale)} stale from an earlier run, which evaluate refuses: {names}")
    if kept := sum(len(record.own_files()) for record in records) - len(stale):
        log.info(f"{kept} from an earlier run, kept as they were")


def _attempt(function: Callable[[Pair, int], T], pair: Pair, threads: int) -> T | Failure:
    try:
        return function(pair, threads)
    except Exception as error:
        message = describe(error)
        is_named = isinstance(error, FileError) or any(str(p) in message for p in pair.paths)
        if not isinstance(error, InputError | OSError | MemoryError):
            message += "; this is a fault in spcrf, please report it"
        return Failure(message, isinstance(error, DiskFull), is_named)
