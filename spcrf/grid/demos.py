"""The two noisy-X experiments of the CRF2D toolbox.

Both use its model and its random start, and then `GridCRF` with its defaults for comparison.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from spcrf.grid.estimator import GridCRF
from spcrf.grid.features import Case, KumarHebert
from spcrf.grid.inference import BeliefPropagation, Inference, MeanField
from spcrf.grid.objectives import Objective, conditional_likelihood, pseudo_likelihood
from spcrf.grid.optimizers import BFGS, SGD, SMD
from spcrf.grid.shapes import draw_shape

TOOLBOX_FEATURES = KumarHebert(scales=(), normalized=True)
TRAINING_IMAGES = 50
TEST_IMAGES = 10
PASSES = 20
# With a cautious gain, as in the toolbox, the curves show what adapting it is worth.
GAIN = 0.1


@dataclass
class Demo:
    """What an experiment found. A curve pairs the training images seen with the test error."""

    truth: np.ndarray  # (H, W) of -1 and +1
    images: np.ndarray  # (n, H, W) noisy copies, to test on
    labelings: dict[str, np.ndarray] = field(default_factory=dict)  # (n, H, W), by method
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)  # by optimiser

    def error(self, labels: np.ndarray) -> float:
        """Return the percentage of wrong pixels."""
        return 100 * float(np.mean(labels != self.truth))


def single(seed: int = 0) -> Demo:
    """Train on one noisy X with each objective, and label that same image."""
    rng = np.random.default_rng(seed)
    truth = draw_shape("x")
    demo = Demo(truth, truth + rng.normal(size=(1, *truth.shape)))
    start = 0.1 * rng.normal(size=4)
    demo.labelings["Untrained"] = _label(demo.images, start, MeanField())
    for name, loss, inference in (
        ("Pseudo-likelihood", pseudo_likelihood, MeanField()),
        ("Mean field", conditional_likelihood, MeanField()),
        ("Belief propagation", conditional_likelihood, BeliefPropagation()),
    ):
        objective = Objective(_cases(demo.images), [truth.ravel()], loss, inference)
        demo.labelings[name] = _label(demo.images, BFGS()(objective, start), inference)
    _add_comparisons(demo, demo.images)
    return demo


def multi(seed: int = 0) -> Demo:
    """Train on 50 noisy copies of the X with each optimiser, and label 10 others."""
    rng = np.random.default_rng(seed)
    truth = draw_shape("x")
    training = truth + rng.normal(size=(TRAINING_IMAGES, *truth.shape))
    demo = Demo(truth, truth + rng.normal(size=(TEST_IMAGES, *truth.shape)))
    start = 0.1 * rng.normal(size=4)
    inference = BeliefPropagation()
    labels = [truth.ravel()] * len(training)
    objective = Objective(_cases(training), labels, conditional_likelihood, inference)

    def record(curve: list[tuple[int, float]], weights: np.ndarray, seen: int) -> None:
        if seen >= 1.2 * curve[-1][0]:  # evenly along a logarithmic axis
            curve.append((seen, demo.error(_label(demo.images, weights, inference))))

    demo.labelings["Untrained"] = _label(demo.images, start, inference)
    for optimizer in BFGS(PASSES), SGD(GAIN, PASSES, anneal=False), SMD(GAIN, PASSES):
        name = type(optimizer).__name__
        demo.curves[name] = [(0, demo.error(demo.labelings["Untrained"]))]
        weights = optimizer(objective, start, partial(record, demo.curves[name]))
        demo.labelings[name] = _label(demo.images, weights, inference)
    _add_comparisons(demo, training)
    return demo


def _cases(images: np.ndarray) -> list[Case]:
    return [TOOLBOX_FEATURES(image[None]) for image in images]


def _label(images: np.ndarray, weights: np.ndarray, inference: Inference) -> np.ndarray:
    means = [inference(case.graph, *case.potentials(weights)).means for case in _cases(images)]
    return np.where(np.reshape(means, images.shape) >= 0, 1, -1)


def _add_comparisons(demo: Demo, training: np.ndarray) -> None:
    from scipy.ndimage import median_filter

    crf = GridCRF().fit(training, [demo.truth] * len(training))
    demo.labelings["spcrf's defaults"] = np.array(crf.predict(demo.images))
    medians = median_filter(demo.images, 3, axes=(1, 2))
    demo.labelings["Median filter"] = np.where(medians >= 0, 1, -1)
