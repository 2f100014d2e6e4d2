"""Large images: memory and time per pixel, the gain from two cores, and what tiles change.

The scenes are mosaics of voc_test. The 10,000 x 10,000 one repeats a mosaic, and reads its
full-size scores from a memory-mapped file.
"""

import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import spcrf
from benchmarks.harness import peak_memory, print_table, seconds, timed
from spcrf.parameters import resolve
from spcrf.refining.tiling import plan_tiles, tile_pixels

MODELS = ("densecrf", "learned")
CLASSES = [0, 1, 6, 7, 8, 12, 15, 19]  # The background and seven common objects.
MOSAIC, SMALL, HUGE = 2000, 1000, 10_000
TWO_CORE_SHAPES = (1024, 2048), (2160, 3840)
SEAM_PIXELS = 4


def run(data: Path) -> None:
    from benchmarks.datasets import mosaic

    header: tuple[str, ...] = ("Size", "Model", "One core, s", "Two cores, s", "Ratio")
    scenes = (mosaic(data / "voc_test", shape) for shape in TWO_CORE_SHAPES)
    rows = (two_cores(model, image, logits[:19]) for image, logits in scenes for model in MODELS)
    print_table("19 classes on two cores", header, rows)

    image, logits = mosaic(data / "voc_test", (MOSAIC, MOSAIC))
    logits = logits[CLASSES]
    header = ("Model", "Tiles", "Same label, %", f"Within {SEAM_PIXELS} pixels of a cut, %")
    rows = (agreement(model, image, logits) for model in (*MODELS, "dense-potts"))
    print_table("Tiled against whole, 2,000 x 2,000", header, rows)

    header = ("Model", "1,000, ns a pixel", "10,000, ns a pixel", "Ratio", "Peak, GiB")
    print_table("Squares of 8 classes, one core", header, growth(image, logits))


def two_cores(model: str, image: np.ndarray, logits: np.ndarray) -> tuple[object, ...]:
    refine = partial(spcrf.refine, image, logits, model=model)
    one, two = seconds(refine, partial(refine, threads=2))
    return f"{image.shape[1]} x {image.shape[0]}", model, one, two, one / two


def agreement(model: str, image: np.ndarray, logits: np.ndarray) -> tuple[object, ...]:
    tiled = spcrf.refine(image, logits, model=model).labels
    with mock.patch("spcrf.refining.layout.tile_pixels", return_value=tiled.size):
        same = tiled == spcrf.refine(image, logits, model=model).labels
    sigma = resolve(model)["appearance_sigma"]
    tiles = plan_tiles((slice(0, MOSAIC),) * 2, tile_pixels(2, len(logits)), (sigma, sigma))
    near_cut = np.zeros(same.shape, bool)
    for tile in tiles:
        for lines, span in zip((near_cut, near_cut.T), tile.core, strict=True):
            if span.start:
                lines[span.start - SEAM_PIXELS : span.start + SEAM_PIXELS] = True
    return model, len(tiles), f"{100 * same.mean():.3f}", f"{100 * same[near_cut].mean():.3f}"


def growth(image: np.ndarray, logits: np.ndarray) -> Iterator[tuple[object, ...]]:
    """Compare the huge image with the four small ones that it repeats."""
    repeats = HUGE // MOSAIC
    halves = slice(SMALL), slice(SMALL, None)
    quarters = [(image[a, b].copy(), logits[:, a, b].copy()) for a in halves for b in halves]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.save(folder / "image.npy", np.tile(image, (repeats, repeats, 1)))
        np.save(folder / "logits.npy", np.tile(logits.astype(np.float16), (1, repeats, repeats)))
        for model in MODELS:
            calls = [partial(spcrf.refine, *quarter, model=model) for quarter in quarters]
            small = np.mean(seconds(*calls, repeats=2)) / SMALL**2
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                huge, peak = process.submit(measure_huge, folder, model).result()
            yield model, round(1e9 * small), round(1e9 * huge), huge / small, peak / 2**30


def measure_huge(folder: Path, model: str) -> tuple[float, int]:
    """Return the seconds for each pixel, and the process's peak memory with its inputs."""
    image, logits = np.load(folder / "image.npy"), np.load(folder / "logits.npy", mmap_mode="r")
    return timed(spcrf.refine, image, logits, model=model)[0] / HUGE**2, peak_memory()
