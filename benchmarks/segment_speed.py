"""Mean shift beside OpenCV and pymeanshift, and BGPS beside its own layers, on one thread."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import spcrf
from benchmarks.edison import run_pymeanshift
from benchmarks.harness import print_table, seconds
from spcrf._shared.colors import as_colors
from spcrf.superpixels import bgps

IMAGES = 8


def _read(folder: Path) -> list[np.ndarray]:
    return [np.array(Image.open(path).convert("RGB")) for path in sorted(folder.iterdir())[:IMAGES]]


def _each(function: Callable[..., object], items: Sequence[object]) -> Callable[[], object]:
    function(items[0])  # loads or compiles the kernels
    return lambda: [function(item) for item in items]


def _time_meanshift(images: list[np.ndarray]) -> None:
    cv2.setNumThreads(1)
    ours, opencv = seconds(
        _each(spcrf.segment, images),
        _each(lambda image: cv2.pyrMeanShiftFiltering(image, 7, 6.5), images),
        repeats=2,
    )
    times = {
        "spcrf.segment": ours,
        "cv2.pyrMeanShiftFiltering, which only filters": opencv,
        "pymeanshift, medium speed-up": run_pymeanshift(images)[0],
    }
    print_table(
        "Mean shift at (7, 6.5, 20) on VOC images",
        ["Program", "ms an image", "Times spcrf's"],
        ([name, 1000 * time / len(images), time / ours] for name, time in times.items()),
    )


def _time_bgps(images: list[np.ndarray]) -> None:
    inputs = [(colors, bgps.lab_colors(colors)) for colors in map(as_colors, images)]
    whole, layers = seconds(
        _each(lambda image: spcrf.segment(image, "bgps"), images),
        _each(lambda pair: bgps.superpixel_layers(*pair), inputs),
        repeats=2,
    )
    print_table(
        "BGPS on BSDS images",
        ["Whole, ms an image", "Its layers alone", "Ratio"],
        [[1000 * whole / len(images), 1000 * layers / len(images), whole / layers]],
    )


def _time_supervoxels(image: np.ndarray) -> None:
    # A photograph that drifts from slice to slice has edges along all three axes.
    volume = np.stack([image[step : step + 128, step : step + 128, 1] for step in range(128)])
    [time] = seconds(_each(lambda grey: spcrf.segment(grey, spacing=(1, 1, 1)), [volume]))
    print_table("Mean-shift supervoxels", ["Volume", "ms"], [["128 x 128 x 128", 1000 * time]])


def run(data: Path) -> None:
    images = _read(data / "voc_test" / "images")
    _time_meanshift(images)
    _time_bgps(_read(data / "bsds" / "images"))
    _time_supervoxels(images[0])
