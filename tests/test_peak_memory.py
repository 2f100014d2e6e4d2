"""The estimate by which batches share memory, against what refining really takes."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import spcrf
from benchmarks.harness import peak_memory
from spcrf.refining import peak_bytes

PHOTOGRAPH = Path(__file__).parents[1] / "sample_data" / "images" / "astronaut.jpg"


def measure(model, shape, classes, bands):
    """Return the rise in resident memory, with scores in which no class can be dropped."""
    rng = np.random.default_rng(0)
    photograph = np.asarray(Image.open(PHOTOGRAPH))
    plane = np.pad(photograph, ((0, shape[-2]), (0, shape[-1]), (0, bands)), "symmetric")
    noise = rng.integers(0, 4, (*shape, bands), np.uint8)
    image = plane[: shape[-2], : shape[-1], :bands] // 4 * 4 + noise
    logits = rng.normal(0, 3, (classes, *(side // 8 for side in shape))).astype(np.float32)
    options = {"model": model, "spacing": [1] * len(shape), "class_axis": 0, "iterations": 2}
    corner = (slice(24),) * len(shape)
    spcrf.refine(image[corner], logits[:, *[slice(3)] * len(shape)], **options)  # Loads kernels.
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before = peak_memory()
    spcrf.refine(image, logits, **options)
    return peak_memory() - before


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@pytest.mark.parametrize(
    ("model", "shape", "classes", "bands"),
    [
        ("learned", (400, 600), 21, 3),
        ("learned", (1200, 1600), 4, 3),
        ("balanced", (400, 600), 21, 3),
        ("balanced", (240, 320), 150, 3),
        ("balanced", (240, 320), 4, 8),
        ("balanced", (1200, 1600), 8, 3),  # In tiles.
        ("balanced", (32, 80, 96), 4, 1),
        ("dense-potts3", (400, 600), 21, 3),
    ],
    ids=str,
)
def test_the_estimate_covers_the_measured_peak_without_waste(model, shape, classes, bands):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        measured = fresh.submit(measure, model, shape, classes, bands).result()
    assert measured < peak_bytes(shape, classes, bands) < 5 * measured
