"""`densecrf` beside pydensecrf at Cityscapes' size: 2048 x 1024, 19 classes, in a process each.

The scene is a mosaic of voc_test, with the first 19 classes of its scores, at full size.
"""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import peak_memory, print_table, timed
from benchmarks.reference import PARAMETER_SETS, pydensecrf_labels

SHAPE, CLASSES = (1024, 2048), 19


def run(data: Path) -> None:
    from benchmarks.datasets import mosaic

    with tempfile.TemporaryDirectory() as scratch:
        scene = Path(scratch, "scene.npz")
        image, logits = mosaic(data / "voc_test", SHAPE)
        np.savez(scene, image=image, logits=logits[:CLASSES])
        header = (
            "Parameters",
            "pydensecrf, s",
            "spcrf, s",
            "Ratio",
            "pydensecrf, MiB",
            "spcrf, MiB",
            "Agreement, %",
        )
        rows = (compare(scene, name) for name in PARAMETER_SETS)
        print_table("densecrf on 2048 x 1024, 19 classes", header, rows)


def compare(scene: Path, parameter_set: str) -> tuple[object, ...]:
    results = []
    for ours in False, True:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            results.append(process.submit(measure, scene, parameter_set, ours).result())
    times, peaks, labels = zip(*results, strict=True)
    agreement = f"{100 * np.mean(labels[0] == labels[1]):.3f}"
    return parameter_set, *times, times[0] / times[1], *(peak >> 20 for peak in peaks), agreement


def measure(scene: Path, parameter_set: str, ours: bool) -> tuple[float, int, np.ndarray]:
    """Return the best of two times, the process's peak memory with its inputs, and the labels."""
    refine = pydensecrf_labels
    if ours:
        from benchmarks.densecrf import spcrf_labels as refine
    with np.load(scene) as arrays:
        image, logits = arrays["image"], arrays["logits"]
    runs = [timed(refine, image, logits, **PARAMETER_SETS[parameter_set]) for _ in range(2)]
    return min(seconds for seconds, _ in runs), peak_memory(), runs[0][1]
