"""The default model on images and scores unlike those that it was tuned on."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.accuracy import Case, report
from benchmarks.datasets import Sample, samples

# Every variant is made from each of these sets, given its void and at every so-manyth image.
SETS = {"voc_tune": (255, 5), "camvid": (11, 3)}


def unchanged(sample: Sample, void: int) -> Sample:
    return sample


def full_size_probabilities(sample: Sample, void: int) -> Sample:
    return sample._replace(logits=sample.probabilities())


def hard_labels(sample: Sample, void: int) -> Sample:
    return sample._replace(logits=sample.full_size_logits().argmax(axis=0).astype(np.uint8))


def noisy_scores(sample: Sample, void: int) -> Sample:
    return sample._replace(logits=_with_noise(sample.full_size_logits(), 3))


def noisy_coarse_scores(sample: Sample, void: int) -> Sample:
    return sample._replace(logits=_with_noise(sample.logits, 2))


def timid_scores(sample: Sample, void: int) -> Sample:
    return sample._replace(logits=sample.logits / 40)


def bold_scores(sample: Sample, void: int) -> Sample:
    return sample._replace(logits=sample.logits * 10)


def grey(sample: Sample, void: int) -> Sample:
    return sample._replace(image=np.array(Image.fromarray(sample.image).convert("L")))


def eight_noisy_bands(sample: Sample, void: int) -> Sample:
    mixtures = np.random.default_rng(0).dirichlet(np.ones(3), 8).T
    bands = _with_noise(sample.image @ mixtures, 8)
    return sample._replace(image=(40 * (bands + 100)).astype(np.uint16))


def two_classes(sample: Sample, void: int) -> Sample:
    """Set the first class, which is the background or the sky, against all the others."""
    others = np.logaddexp.reduce(sample.logits[1:])
    is_other = (sample.truth > 0) & (sample.truth != void)
    return Sample(
        sample.image, np.stack([sample.logits[0], others]), np.where(is_other, 1, sample.truth)
    )


def four_times_larger(sample: Sample, void: int) -> Sample:
    size = tuple(4 * side for side in sample.truth.shape[::-1])
    image = np.array(Image.fromarray(sample.image).resize(size, Image.Resampling.BICUBIC))
    return Sample(image, sample.logits, sample.truth.repeat(4, axis=0).repeat(4, axis=1))


def sharp_and_right(sample: Sample, void: int) -> Sample:
    classes = np.arange(len(sample.logits))[:, None, None]
    return sample._replace(logits=(sample.filled_truth(void) == classes).astype(np.float32))


def _with_noise(values: np.ndarray, sigma: float) -> np.ndarray:
    return values + sigma * np.random.default_rng(0).standard_normal(values.shape, np.float32)


class Variant(NamedTuple):
    make: Callable[[Sample, int], Sample]
    scores_are: str = "logits"
    thinning: int = 1  # Slow variants take fewer of the images.


VARIANTS = (
    Variant(unchanged),
    Variant(full_size_probabilities, "probabilities"),
    Variant(hard_labels, "labels"),
    Variant(noisy_scores),
    Variant(noisy_coarse_scores),
    Variant(timid_scores),
    Variant(bold_scores),
    Variant(grey),
    Variant(eight_noisy_bands, thinning=2),
    Variant(two_classes),
    Variant(four_times_larger, thinning=3),
    Variant(sharp_and_right, "probabilities"),
)


def cases(data: Path, name: str) -> Iterator[Case]:
    void, step = SETS[name]

    def made(variant: Variant) -> Iterator[Sample]:
        originals = samples(data / name, step=step * variant.thinning)
        return (variant.make(sample, void) for sample in originals)

    for variant in VARIANTS:
        title = variant.make.__name__.replace("_", " ")
        options = {"scores_are": variant.scores_are}
        yield Case(title, functools.partial(made, variant), void, options)


def run(data: Path) -> None:
    for name in SETS:
        report(f"variants of {name}", cases(data, name))
