"""How `spcrf refine` and `threads=` use however many cores there are, on sample_data alone.

The serial share is what each further file adds to the command's own CPU time, out of what it adds
to that of all its processes. It needs Linux, where batches fork.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from PIL import Image

import spcrf
from benchmarks.harness import print_table, seconds
from spcrf.models import DEFAULT_MODEL
from spcrf_cli.running.local import FILES_A_FORK, FILES_TO_FORK

SAMPLES = Path(__file__).parents[1] / "sample_data"
CORES = joblib.cpu_count()
MODELS = ("densecrf", DEFAULT_MODEL)
# Rows and columns, and for each model about five seconds' worth of files for one core.
SIZES = {"500 x 375": ((375, 500), (80, 24)), "64 x 64": ((64, 64), (1000, 400))}

# Runs the command, and prints the CPU seconds of its own process and of its workers.
MEASURED = """
import atexit, os
from spcrf_cli.main import main
atexit.register(lambda: print([sum(os.times()[:2]), sum(os.times()[2:4])]))
main()
"""


class Usage(NamedTuple):
    seconds: float
    own_cpu: float
    workers_cpu: float


class Folder(NamedTuple):
    """Files a second, with start-up, and the serial share in percent."""

    work: str
    one_core: float
    jobs: float
    shards: float
    serial: float


def run(data: Path | None = None) -> None:
    header = ["Files a second", "-j 1", f"-j {CORES}", f"{CORES} shards", "Serial share, %"]
    header += ["Against -j 1", "Against shards"]
    rows = ([*each, each.jobs / each.one_core, each.jobs / each.shards] for each in folders())
    print_table("A folder, whole processes", header, rows)
    counts = sorted({1, 2, CORES})
    header = ["Model", *(f"threads={count}, ms" for count in counts), "Gain"]
    times = ((model, one_image(model, counts)) for model in MODELS)
    rows = ([model, *(1e3 * each), each[0] / each[-1]] for model, each in times)
    print_table("One image of 500 x 375", header, rows)


def scenes(shape: tuple[int, int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each sample at this size, with logits at an eighth of it."""
    height, width = shape
    for path in sorted((SAMPLES / "images").iterdir()):
        planes = map(Image.fromarray, np.load(SAMPLES / f"scores/{path.stem}.npy").astype("f"))
        size = round(width / 8), round(height / 8)
        logits = np.stack([plane.resize(size, Image.Resampling.BILINEAR) for plane in planes])
        yield np.array(Image.open(path).resize((width, height))), logits


def one_image(model: str, counts: Sequence[int]) -> np.ndarray:
    """Return the mean seconds with each number of threads."""
    calls = (
        [partial(spcrf.refine, *scene, model=model, threads=count) for count in counts]
        for scene in itertools.islice(scenes((375, 500)), 0, None, 2)
    )
    return np.mean([seconds(*each) for each in calls], axis=0)


def folders(rounds: int = 1) -> Iterator[Folder]:
    """Yield a row for each size and model. Jobs and shards take turns; the best round counts."""
    fewest = max(FILES_TO_FORK, FILES_A_FORK * CORES, len(list((SAMPLES / "images").iterdir())))
    for size, (shape, counts) in SIZES.items():
        for model, count in zip(MODELS, counts, strict=True):
            with tempfile.TemporaryDirectory() as scratch:
                few, many = Path(scratch, "few"), Path(scratch, "many")
                write_folder(few, shape, fewest)
                write_folder(many, shape, files := count * CORES)
                shards = [("-j", 1, "--shard", f"{n + 1}/{CORES}") for n in range(CORES)]
                refine(few, model, ("-j", CORES))  # compiles
                start_up = refine(few, model, ("-j", CORES))
                ways = [("-j", CORES)], shards
                turns = [[refine(many, model, *way) for way in ways] for _ in range(rounds)]
                jobs, apart = map(min, zip(*turns, strict=True))
                _, own, workers = np.subtract(jobs, start_up)
                yield Folder(
                    f"{size}, {model}",
                    count / refine(many, model, shards[0]).seconds,
                    files / jobs.seconds,
                    files / apart.seconds,
                    100 * own / (own + workers),
                )


def write_folder(folder: Path, shape: tuple[int, int], count: int) -> None:
    """Repeat the samples so that every shard gets the same work."""
    for name in "images", "scores", "originals":
        (folder / name).mkdir(parents=True)
    originals = []
    for number, (image, logits) in enumerate(scenes(shape)):
        originals.append(folder / f"originals/{number}")
        Image.fromarray(image).save(originals[-1].with_suffix(".jpg"), quality=90)
        np.save(originals[-1], logits)
    for number in range(count):
        original = originals[number // CORES % len(originals)]
        for name, suffix in ("images", ".jpg"), ("scores", ".npy"):
            (folder / f"{name}/{number:06}{suffix}").hardlink_to(original.with_suffix(suffix))


def refine(folder: Path, model: str, *processes: Sequence[object]) -> Usage:
    """Run a command for each set of options, all at once, into a new folder."""
    masks = Path(tempfile.mkdtemp(dir=folder), "masks")
    arguments = "refine", folder / "images", folder / "scores", "-o", masks, "-q", "--model", model
    commands = ([sys.executable, "-c", MEASURED, *map(str, (*arguments, *p))] for p in processes)
    start = time.perf_counter()
    started = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    printed = [process.communicate()[0] for process in started]
    elapsed = time.perf_counter() - start
    if any(process.returncode for process in started):
        raise RuntimeError("spcrf refine failed")
    return Usage(elapsed, *np.sum([json.loads(each) for each in printed], axis=0))


if __name__ == "__main__":
    run()
