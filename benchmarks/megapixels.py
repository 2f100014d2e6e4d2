"""The default model beside pydensecrf on large photographs, in a process each, on one thread."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import peak_memory, print_table, timed
from benchmarks.reference import PARAMETER_SETS, pydensecrf_labels

STEP = 11
MASK_LOGIT = np.log(0.7 / 0.3)  # The usual confidence in a hard mask.


def run(data: Path) -> None:
    header = ("Images", "pydensecrf, s", "spcrf, s", "pydensecrf, MiB", "spcrf, MiB", "Ratio")
    print_table("The default on large images", header, ((*r, r[1] / r[2]) for r in rows(data)))


def rows(data: Path) -> Iterator[tuple[str, float, float, int, int]]:
    for name in "carvana", "aeroplane":
        results = []
        for refine in theirs, ours:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                results.append(process.submit(measure, data / name, refine).result())
        times, peaks = zip(*results, strict=True)
        yield name, *times, *(peak >> 20 for peak in peaks)


def measure(folder: Path, refine: Callable[..., np.ndarray]) -> tuple[float, int]:
    """Return the mean seconds, and the process's peak memory with its inputs and libraries."""
    times = []
    for path in sorted((folder / "images").iterdir())[::STEP]:
        image = np.array(Image.open(path).convert("RGB"))
        (file,) = (*folder.glob(f"logits/{path.stem}.*"), *folder.glob(f"masks/{path.stem}.*"))
        is_mask = file.suffix != ".npy"
        scores = np.array(Image.open(file).convert("L")) > 127 if is_mask else np.load(file)
        if refine is ours and not times:
            ours(image, scores)  # Loads the compiled code.
        times.append(timed(refine, image, scores)[0])
    return float(np.mean(times)), peak_memory()


def ours(image: np.ndarray, scores: np.ndarray) -> np.ndarray:
    import spcrf

    return spcrf.refine(image, scores, fit="stretch").labels


def theirs(image: np.ndarray, scores: np.ndarray) -> np.ndarray:
    plane = np.where(scores, MASK_LOGIT, -MASK_LOGIT) if scores.dtype == bool else scores.squeeze()
    logits = np.zeros((2, *image.shape[:2]), np.float32)
    logits[1] = Image.fromarray(plane.astype("f")).resize(image.shape[1::-1], Image.BILINEAR)
    del plane
    return pydensecrf_labels(image, logits, **PARAMETER_SETS["1/3 + 67/3/4"])
