"""Run one function over many files: in parallel, resumably, and past the files that fail."""

import logging
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from spcrf import InputError
from spcrf_cli.datasets.pairing import Pair, Source, pair_files, read_list
from spcrf_cli.errors import DiskFull, FileError, describe
from spcrf_cli.running.guard import check_folders, inputs_in
from spcrf_cli.running.records import Content, Output, identify, recipe, sweep
from spcrf_cli.running.workers import CAN_FORK, run_in_forks, run_in_threads

log = logging.getLogger("spcrf")

T = TypeVar("T")
Products = Mapping[str, tuple[Content, str]]  # for each role, the content and its extension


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
        return pair_files(
            *(source._replace(root=self._shared(source.root)) for source in sources),
            stems=read_list(self.list_file) if self.list_file else None,
            suffixes=self.suffixes,
            exclude=[*outputs.values(), *exclude],
        )

    def map(
        self, function: Callable[[Pair], T], pairs: Sequence[Pair], *, processes: bool = False
    ) -> Iterator[tuple[Pair, T]]:
        """Yield each pair with its result, in order. One that fails is noted for `check`.

        `processes` pay only for work that holds the GIL. For them and for a cluster, `function`
        must be picklable.
        """
        self.failures += [pair.problem for pair in pairs if pair.problem]
        pairs = [pair for pair in pairs if not pair.problem]
        ended = False
        attempts = (partial(_attempt, function, pair) for pair in pairs if not ended)
        results = self._run(attempts, len(pairs), processes)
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

    def make(
        self,
        function: Callable[[Pair, int], Products],
        pairs: Sequence[Pair],
        folders: Mapping[str, Path],
        settings: Mapping[str, Any],
        shared_inputs: Sequence[Path] = (),
    ) -> None:
        """Write whatever is missing or out of date in this shard.

        `function` takes a pair and a number of threads, and returns a product for each role in
        `folders`. Its result may depend only on the pair's files, `shared_inputs` and `settings`.
        """
        index, count = self.shard
        pairs = pairs[index::count]
        maker = _Maker(
            function,
            {role: self._shared(folder) for role, folder in folders.items()},
            recipe(shared_inputs, settings),
            self.overwrite,
        )
        due = [pair for pair in pairs if not maker.is_current(pair)]
        outputs = [output for pair in due for output in maker.outputs(pair)]
        sweep(outputs)
        protected = inputs_in(output.place for output in outputs)
        maker = replace(maker, inputs={place: names for place, names in protected.items() if names})
        threads = 1 if self.scheduler else max(1, self.cores // max(1, len(due)))
        made = {pair.stem for pair, _ in self.map(partial(maker.make, threads=threads), due)}
        call_is_sound = bool(made) or len(due) < len(pairs)
        for pair in due:
            if pair.stem not in made:
                maker.retire(pair, call_is_sound and not pair.problem)
        places = ", ".join(map(str, folders.values()))
        log.info(f"{len(made)} written, {len(pairs) - len(due)} up to date, in {places}")

    def progress(self, total: int | None, unit: str = "file") -> AbstractContextManager[Any]:
        """Return a context that gives a tqdm bar on a terminal, and None elsewhere."""
        if self.quiet or total in (0, 1) or not sys.stderr.isatty():
            return nullcontext()
        from tqdm import tqdm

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

    def _run(
        self, attempts: Iterator[Callable[[], T | Failure]], count: int, processes: bool
    ) -> Generator[T | Failure]:
        if self.scheduler and count:
            from spcrf_cli.running.cluster import run_on_cluster

            return run_on_cluster(self.scheduler, attempts, _LOST)
        if count <= 1 or self.cores == 1:
            return (attempt() for attempt in attempts)
        run = run_in_forks if processes and CAN_FORK else run_in_threads
        return run(attempts, min(self.cores, count))


@dataclass(frozen=True)
class _Maker:
    function: Callable[[Pair, int], Products]
    folders: Mapping[str, Path]
    shared: Mapping[str, Any]
    overwrite: bool
    inputs: Mapping[Path, frozenset[str]] = field(default_factory=dict)

    def outputs(self, pair: Pair) -> list[Output]:
        outputs = (Output(folder, pair.spelling, role) for role, folder in self.folders.items())
        return [replace(each, inputs=self.inputs.get(each.place, frozenset())) for each in outputs]

    def _recipe(self, pair: Pair) -> dict[str, Any]:
        return {**self.shared, "inputs": [*map(identify, pair.paths), *self.shared["inputs"]]}

    def is_current(self, pair: Pair) -> bool:
        try:
            wanted = self._recipe(pair)
            return all(output.is_current(wanted) for output in self.outputs(pair))
        except OSError:  # `make` will meet it again, and report it
            return False

    def make(self, pair: Pair, threads: int) -> None:
        wanted = self._recipe(pair)
        for output in self.outputs(pair):
            if not output.is_current(wanted):
                output.check_writable()
        products = self.function(pair, threads)
        for output in self.outputs(pair):
            content, extension = products[output.role]
            if not output.is_current(wanted):
                output.write(content, extension, wanted, overwrite=self.overwrite)

    def retire(self, pair: Pair, call_is_sound: bool) -> None:
        """Delete the older results of a pair that failed, lest they pass for new ones.

        A call that fails on every file is more likely mistyped, and must not wipe out the folder.
        """
        for output in self.outputs(pair):
            with suppress(FileError, OSError):
                if output.has_outlived_inputs() or (
                    call_is_sound and not output.is_current(self._recipe(pair))
                ):
                    output.discard()


def _attempt(function: Callable[[Pair], T], pair: Pair) -> T | Failure:
    try:
        return function(pair)
    except Exception as error:
        message = describe(error)
        is_named = isinstance(error, FileError) or any(str(p) in message for p in pair.paths)
        if not isinstance(error, InputError | OSError | MemoryError):
            message += "; this is a fault in spcrf, please report it"
        return Failure(message, isinstance(error, DiskFull), is_named)
