"""The default model on images and scores unlike those that it was tuned on."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt

from benchmarks.accuracy import CONTENDERS, DataSet, measure, speck_counts
from benchmarks.datasets import Sample, samples
from benchmarks.harness import print_table

# Every variant is made from each of these sets, at every so-manyth image.
STEPS = {DataSet("voc_tune"): 5, DataSet("camvid", void=11): 3}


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
    return sample._replace(logits=sample.logits / 3)


def bold_scores(sample: Sample, void: int) -> Sample:
    return sample._replace(logits=sample.logits * 3)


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
    """Give probability 1 to the truth, or at a void pixel to the nearest true label."""
    is_void = (sample.truth == void) | (sample.truth < 0)
    labels = sample.truth[tuple(distance_transform_edt(is_void, None, False, True))]
    classes = np.arange(len(sample.logits))[:, None, None]
    return sample._replace(logits=(labels == classes).astype(np.float32))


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


def run(data: Path) -> None:
    def rows(data_set: DataSet, step: int) -> Iterator[list[object]]:
        originals = list(samples(data / data_set.folder, data_set.logits, step))
        for make, scores_are, thinning in VARIANTS:
            cases = (make(sample, data_set.void) for sample in originals[::thinning])
            qualities = measure(cases, data_set.void, scores_are=scores_are)
            yield [make.__name__.replace("_", " "), *qualities, speck_counts(qualities)]

    for data_set, step in STEPS.items():
        print_table(
            f"MeanIOU / trimap IoU on variants of {data_set}",
            ["Variant", *CONTENDERS, "Specks an image"],
            rows(data_set, step),
        )
