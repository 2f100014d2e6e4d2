"""The paper's second experiment: train CRF-RNN, then add superpixel terms with no retraining.

The settings below were chosen on voc_tune alone, with a third of it held out.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

import spcrf
from benchmarks.datasets import Sample, samples
from benchmarks.harness import print_table
from spcrf.metrics import BASIC_FIGURES, FIGURES, Evaluation, Scorer
from spcrf.parameters import MODELS
from spcrf.torch import CRF
from spcrf.weights import Weights, WeightSource

CLASSES, VOID = 21, 255
LOGITS = "logits_cnn"
STRIDE = 3  # Training sees every third row and column, through kernels a third as wide.
PASSES, ITERATIONS, LEARNING_RATE = 2, 5, 0.003
# Added to the true label's probability, so that pixels which no CRF could mend weigh little.
ROBUSTNESS = 0.01


def run(data: Path) -> None:
    trained = train(list(samples(data / "voc_tune", LOGITS)))
    report(samples(data / "voc_test", LOGITS), trained.state_dict())


def train(examples: list[Sample]) -> CRF:
    sigmas = {
        name: MODELS["crf-rnn"][name] / STRIDE for name in ("smooth_sigma", "appearance_sigma")
    }
    crf = CRF(CLASSES, iterations=ITERATIONS, **sigmas)
    optimizer = torch.optim.SGD(crf.parameters(), LEARNING_RATE, momentum=0.9)
    rng = np.random.default_rng(0)
    for _ in range(PASSES):
        for index in rng.permutation(len(examples)):
            image, logits, truth = thinned(examples[index])
            costs = torch.nn.functional.cross_entropy(
                crf(image, logits), truth, ignore_index=VOID, reduction="none"
            )
            optimizer.zero_grad()
            (-torch.log(torch.exp(-costs[truth != VOID]) + ROBUSTNESS).mean()).backward()
            torch.nn.utils.clip_grad_norm_(crf.parameters(), 1.0)
            optimizer.step()
    return crf


def thinned(sample: Sample) -> list[torch.Tensor]:
    """Return the image, logits and truth as batches of one."""
    arrays = np.moveaxis(sample.image, -1, 0), sample.full_size_logits(), sample.truth.astype(int)
    return [torch.tensor(array[None, ..., ::STRIDE, ::STRIDE]) for array in arrays]


def report(examples: Iterable[Sample], trained: WeightSource) -> None:
    rows = {
        "The network alone": {"model": "densecrf", "iterations": 0},
        "CRF-RNN, untrained": {"model": "crf-rnn", "weights": Weights.initial(CLASSES)},
        "CRF-RNN": {"model": "crf-rnn", "weights": trained},
        "CRF-RNN-HO": {"model": "crf-rnn-ho", "weights": trained},
    }
    scorer, counts = Scorer(void=VOID), {name: [] for name in rows}
    for sample in examples:
        truth = scorer.prepare(sample.truth)
        for name, options in rows.items():
            labels = spcrf.refine(sample.image, sample.logits, **options).labels
            counts[name].append(scorer.count(labels, truth))
    results = {name: Evaluation(scorer, counts[name]) for name in rows}

    table = [[name, *(result[f] for f in BASIC_FIGURES)] for name, result in results.items()]
    changes = (spcrf.compare(results["CRF-RNN"], results["CRF-RNN-HO"], f) for f in BASIC_FIGURES)
    gains = [f"{change:+.2f} ({low:+.2f} to {high:+.2f})" for change, low, high in changes]
    table += [["HO's gain (95% interval)", *gains], ["The paper's", "-0.2", "+1.5", "+1.1", ""]]
    header = ["Model", *(FIGURES[name].title for name in BASIC_FIGURES)]
    print_table("CRF-RNN, with and without superpixel terms", header, table)
