"""`spcrf refine` against a pydensecrf script: whole processes, from files to files."""

import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, timed
from spcrf_cli.datasets.masks import read_mask

WORKERS = 2
SINGLE_IMAGES = 7
SCRIPT = Path(__file__).with_name("pydensecrf_script.py")
MODELS = {"densecrf": ("--model", "densecrf"), "default model": ()}


def script_seconds(images: Path, scores: Path, output: Path) -> float:
    return _seconds(SCRIPT, images, scores, output, WORKERS)


def spcrf_seconds(images: Path, scores: Path, output: Path, model: str) -> float:
    options = ("-o", output, "-j", WORKERS, "-q", *MODELS[model])
    return _seconds("-m", "spcrf_cli", "refine", images, scores, *options)


def _seconds(*arguments: object) -> float:
    return timed(subprocess.run, [sys.executable, *map(str, arguments)], check=True)[0]


def agreement(ours: Path, theirs: Path) -> str:
    same = [np.mean(read_mask(path) == read_mask(ours / path.name)) for path in theirs.iterdir()]
    return f"{np.mean(same):.2%}"


def whole_folder(data: Path) -> Iterator[tuple[object, ...]]:
    images, scores = data / "voc_test/images", data / "voc_test/logits"
    files = sorted(scores.glob("*.npy"))
    with tempfile.TemporaryDirectory() as scratch:
        # Compile, and bring the files into memory for both sides.
        script_seconds(images, files[0], fresh(scratch))
        for model in MODELS:
            spcrf_seconds(images, scores, fresh(scratch), model)

        theirs = script_seconds(images, scores, their_masks := fresh(scratch))
        for model in MODELS:
            ours = spcrf_seconds(images, scores, our_masks := fresh(scratch), model)
            same = agreement(our_masks, their_masks) if model == "densecrf" else ""
            yield f"{len(files)} images, {model}", theirs, ours, theirs / ours, same


def single_images(data: Path) -> Iterator[tuple[object, ...]]:
    images, files = data / "voc_test/images", sorted((data / "voc_test/logits").glob("*.npy"))
    singles = files[:: max(1, len(files) // SINGLE_IMAGES)][:SINGLE_IMAGES]
    with tempfile.TemporaryDirectory() as scratch:
        times = [
            [script_seconds(images, file, fresh(scratch))]
            + [spcrf_seconds(images, file, fresh(scratch), model) for model in MODELS]
            for file in singles
        ]
    theirs, *medians = np.median(times, axis=0).tolist()
    for model, ours in zip(MODELS, medians, strict=True):
        yield f"one image (median of {len(singles)}), {model}", theirs, ours, theirs / ours, ""


def fresh(scratch: str) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch)) / "masks"


def run(data: Path) -> None:
    print_table(
        f"Whole processes on voc_test, {WORKERS} workers",
        ("Work", "pydensecrf script, s", "spcrf refine, s", "Times as fast", "Same label"),
        itertools.chain(whole_folder(data), single_images(data)),
    )
