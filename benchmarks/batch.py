"""How `spcrf refine` grows with the number of files, on crops of 48 x 64 pixels."""

import io
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.datasets import samples
from benchmarks.harness import print_table, timed

COUNTS = (1_000, 10_000)
CROP = np.s_[100:148, 100:164]

# Runs the command and prints its peak memory, which a child's resource usage would overstate.
MEASURED = """
from benchmarks.harness import peak_memory
from spcrf_cli.main import cli
cli(standalone_mode=False)
print(peak_memory())
"""


def crops(data: Path) -> Iterator[tuple[bytes, bytes]]:
    for sample in samples(data / "voc_test", step=5):
        image, scores = io.BytesIO(), io.BytesIO()
        Image.fromarray(sample.image[CROP]).save(image, "PNG")
        np.save(scores, sample.full_size_logits()[:, *CROP][:, ::8, ::8].astype(np.float16))
        yield image.getvalue(), scores.getvalue()


def refine(folder: Path) -> tuple[float, float]:
    """Return the seconds and the peak MiB of one run."""
    arguments = ("refine", folder / "images", folder / "scores", "-o", folder / "masks", "-q")
    seconds, peak = timed(subprocess.check_output, [sys.executable, "-c", MEASURED, *arguments])
    return seconds, int(peak) / 2**20


def measure(count: int, files: list[tuple[bytes, bytes]]) -> tuple[object, ...]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "images").mkdir()
        (folder / "scores").mkdir()
        for index, (image, scores) in zip(range(count), itertools.cycle(files)):
            (folder / f"images/{index}.png").write_bytes(image)
            (folder / f"scores/{index}.npy").write_bytes(scores)
        seconds, peak = refine(folder)
        return count, seconds, 1000 * seconds / count, peak, refine(folder)[0]


def run(data: Path) -> None:
    files = list(crops(data))
    measure(len(files), files)  # compiles
    print_table(
        "Batches of small files, default model, whole process",
        ("Files", "Seconds", "ms a file", "Peak MiB", "Seconds when all are up to date"),
        (measure(count, files) for count in COUNTS),
    )
