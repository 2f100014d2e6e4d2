"""The usual six calls, through pydensecrf and through `spcrf.pydensecrf`, on one thread."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pydensecrf.densecrf
import pydensecrf.utils
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

import spcrf.pydensecrf
from benchmarks.datasets import samples
from benchmarks.harness import print_table, timed
from benchmarks.reference import PARAMETER_SETS

# Gaussian sxy and compat, bilateral sxy, srgb and compat, and iterations.
DEEPLAB = *PARAMETER_SETS["1/3 + 67/3/4"].values(), 10
README = *PARAMETER_SETS["3/3 + 80/13/10"].values(), 5

Program = Callable[[ModuleType], np.ndarray]


def warm_up(data: Path) -> None:
    for program in images(data / "voc_tune", DEEPLAB, step=25):
        program(spcrf.pydensecrf)  # Compiles every kernel.


def run(data: Path) -> None:
    warm_up(data)
    voc, volume = data / "voc_test", partial(volume_calls, *blobs(128, 3))
    cases = {
        "voc_test, every third image, DeepLab's settings": images(voc, DEEPLAB, step=3),
        "voc_test, every third image, the README's settings": images(voc, README, step=3),
        # The first large job pays for memory that the system has yet to hand out.
        "128 x 128 x 128, 3 classes, first call": [volume],
        "128 x 128 x 128, 3 classes, second call": [volume],
        "32 x 32 crops, 2 classes": crops(voc, 32, 32, binary=True),
        "32 x 32 crops, 21 classes": crops(voc, 32, 32, binary=False),
        "Crops with sides of 20 to 44, 2 classes": crops(voc, 20, 44, binary=True),
    }
    header = ["Input", "pydensecrf, ms", "spcrf, ms", "Times as fast"]
    header += ["Largest difference", "Points within 1e-3, %", "Same label, %"]
    rows = ([name, *compare(programs)] for name, programs in cases.items())
    print_table("The drop-in for pydensecrf", header, rows)


def compare(programs: Iterable[Program]) -> list[object]:
    """Run each program once with each package, as a user would, and compare times and results."""
    times, differences, same_labels = [], [], []
    for program in programs:
        (slow, theirs), (fast, ours) = timed(program, pydensecrf), timed(program, spcrf.pydensecrf)
        times.append((slow, fast))
        differences.append(np.abs(theirs - ours).max(axis=0))
        same_labels.append(theirs.argmax(axis=0) == ours.argmax(axis=0))
    slow, fast = 1000 * np.mean(times, axis=0)
    difference, same = np.concatenate(differences), np.concatenate(same_labels)
    shares = [f"{100 * np.mean(share):.4f}" for share in (difference <= 1e-3, same)]
    return [slow, fast, slow / fast, f"{difference.max():.1e}", *shares]


def image_calls(
    image: np.ndarray, probabilities: np.ndarray, settings: tuple[int, ...], package: ModuleType
) -> np.ndarray:
    smooth_sigma, smooth_weight, sigma, color_sigma, weight, iterations = settings
    crf = package.densecrf.DenseCRF2D(image.shape[1], image.shape[0], len(probabilities))
    crf.setUnaryEnergy(package.utils.unary_from_softmax(probabilities))
    crf.addPairwiseGaussian(sxy=smooth_sigma, compat=smooth_weight)
    crf.addPairwiseBilateral(sxy=sigma, srgb=color_sigma, rgbim=image, compat=weight)
    return np.array(crf.inference(iterations))


def volume_calls(volume: np.ndarray, probabilities: np.ndarray, package: ModuleType) -> np.ndarray:
    utils = package.utils
    crf = package.densecrf.DenseCRF(volume.size, len(probabilities))
    crf.setUnaryEnergy(utils.unary_from_softmax(probabilities))
    crf.addPairwiseEnergy(utils.create_pairwise_gaussian((3, 3, 3), volume.shape), compat=3)
    crf.addPairwiseEnergy(utils.create_pairwise_bilateral((20, 20, 20), 10, volume), compat=5)
    return np.array(crf.inference(5))


def images(folder: Path, settings: tuple[int, ...], step: int) -> Iterator[Program]:
    for sample in samples(folder, step=step):
        yield partial(image_calls, sample.image, sample.probabilities(), settings)


def crops(folder: Path, shortest: int, longest: int, binary: bool) -> Iterator[Program]:
    """Yield crops centred on the network's contours, where a CRF has most to do."""
    rng = np.random.default_rng(0)
    for sample in samples(folder, step=10):
        scores = sample.probabilities()
        if binary:
            scores = np.stack([scores[0], 1 - scores[0]])
        contours = np.argwhere(np.diff(scores.argmax(axis=0)))
        for centre in rng.permutation(contours)[:40]:
            size = rng.integers(shortest, longest + 1, 2)
            first = np.clip(centre - size // 2, 0, sample.truth.shape - size)
            window = tuple(map(slice, first, first + size))
            yield partial(
                image_calls, sample.image[window].copy(), scores[:, *window].copy(), README
            )


def blobs(side: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a noisy grey volume of random blobs, and noisy probabilities for it."""
    rng = np.random.default_rng(0)
    shape = (classes, side, side, side)
    fields = gaussian_filter(rng.standard_normal(shape, np.float32), 6, axes=(1, 2, 3))
    volume = 60 * (1 + fields.argmax(axis=0)) + rng.normal(0, 10, shape[1:])
    logits = 2 * fields / fields.std() + rng.standard_normal(shape, np.float32)
    return volume.astype(np.float32), softmax(logits, axis=0)
