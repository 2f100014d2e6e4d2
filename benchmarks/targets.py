"""The speed targets, each a ratio within one run. `targets:NAME` runs one of the `PARTS`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import commands, densecrf, drop_in, megapixels, scaling, surfaces
from benchmarks.datasets import samples
from benchmarks.harness import print_table
from benchmarks.reference import PARAMETER_SETS

Rows = Iterator[tuple[object, ...]]
STEP = 4  # Of voc_test's images, in Python.


def at_least(work: str, target: float, measured: float, detail: str) -> tuple[object, ...]:
    return work, f"at least {target}", measured, "yes" if measured >= target else "NO", detail


def at_most(work: str, target: float, measured: float, detail: str) -> tuple[object, ...]:
    return work, f"at most {target}", measured, "yes" if measured <= target else "NO", detail


def faster(work: str, target: float, theirs: float, ours: float, unit: str) -> tuple[object, ...]:
    return at_least(work, target, theirs / ours, f"{ours:.4g} against {theirs:.4g} {unit}")


def shards(data: Path) -> Rows:
    for work, one_core, jobs, apart, serial in scaling.folders(rounds=3):
        rates = f"{jobs:.1f} files a second; shards {apart:.1f}, one core {one_core:.1f}"
        yield at_least(f"-j {scaling.CORES} against shards: {work}", 0.95, jobs / apart, rates)
        yield at_most(f"Serial share, %: {work}", 3, serial, "")


def threads(data: Path) -> Rows:
    for model in scaling.MODELS:
        one, two = 1e3 * scaling.one_image(model, (1, 2))
        yield faster(f"One image, two threads against one: {model}", 1.5, one, two, "ms")


def python(data: Path) -> Rows:
    for name in PARAMETER_SETS:
        jobs = ((s.image, s.full_size_logits()) for s in samples(data / "voc_test", step=STEP))
        theirs, ours = densecrf.compare("", name, jobs)[2:4]
        yield faster(f"densecrf in Python, {name}", 20, theirs, ours, "ms")


def folder(data: Path) -> Rows:
    for (work, theirs, ours, *_), target in zip(commands.whole_folder(data), (15, 4), strict=True):
        yield faster(f"Whole process, {work}", target, theirs, ours, "s")


def large(data: Path) -> Rows:
    for name, theirs, ours, their_peak, our_peak in megapixels.rows(data):
        yield faster(f"The default on {name}", 8, theirs, ours, "s")
        peaks = f"{our_peak} against {their_peak} MiB"
        yield at_most(f"Its share of the memory on {name}", 0.5, our_peak / their_peak, peaks)


def replacement(data: Path) -> Rows:
    drop_in.warm_up(data)
    voc = data / "voc_test"
    theirs, ours, *_ = drop_in.compare(drop_in.images(voc, drop_in.README, STEP))
    yield faster("The drop-in, five iterations", 10, theirs, ours, "ms")
    theirs, ours, *_ = drop_in.compare(drop_in.crops(voc, 20, 44, binary=True))
    yield faster("The drop-in, crops of varying size", 3, theirs, ours, "ms")


def metrics(data: Path) -> Rows:
    name, theirs, ours, _ = next(surfaces.rows(data))
    yield faster(f"Dice, HD95 and surface Dice on {name}", 2, theirs, ours, "s")


PARTS = {
    "shards": shards,
    "threads": threads,
    "python": python,
    "folder": folder,
    "large": large,
    "drop_in": replacement,
    "surfaces": metrics,
}


def run(data: Path, parts: Sequence[str] = ()) -> None:
    if unknown := set(parts) - set(PARTS):
        raise SystemExit(f"no target is called {unknown.pop()}; choose from {', '.join(PARTS)}")
    rows = (row for name in parts or PARTS for row in PARTS[name](data))
    print_table("Targets", ("Work", "Target", "Measured", "Met", "From"), rows)
