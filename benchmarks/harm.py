"""The default model where a CRF does harm: on vessels, scans and masks that are already right."""

import functools
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

from benchmarks.accuracy import Case, report
from benchmarks.datasets import Sample, samples

LABELS = {"scores_are": "labels"}


def scan(folder: Path) -> list[Sample]:
    files = (next((folder / part).iterdir()) for part in ("images", "masks", "labels"))
    return [Sample(*(np.asarray(nibabel.load(file).dataobj) for file in files))]


def footprints(folder: Path) -> list[Sample]:
    image, truth = (
        np.array(Image.open(next((folder / p).iterdir()))) for p in ("images", "labels")
    )
    return [Sample(image, truth, truth)]


def perfect(folder: Path, void: int) -> Iterator[Sample]:
    return (sample._replace(logits=sample.filled_truth(void)) for sample in samples(folder))


def cases(data: Path) -> Iterator[Case]:
    for name in "drive", "hrf":
        vessels = functools.partial(samples, data / name, "probabilities")
        yield Case(name, vessels, options={"fit": "stretch"})
    yield Case("ct", functools.partial(scan, data / "ct"), options={**LABELS, "spacing": (3, 3, 3)})
    yield Case("perfect buildings", functools.partial(footprints, data / "buildings"), 255, LABELS)
    for name, void in ("camvid", 11), ("voc_tune", 255):
        yield Case(f"perfect {name}", functools.partial(perfect, data / name, void), void, LABELS)


def run(data: Path) -> None:
    report("input that is easy to harm", cases(data))
