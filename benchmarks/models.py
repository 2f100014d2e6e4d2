"""What each model costs in Python, and what each superpixel term adds to `densecrf`."""

from pathlib import Path

import numpy as np

import spcrf
from benchmarks.datasets import Sample, samples
from benchmarks.harness import print_table, seconds
from spcrf.models import MODELS
from spcrf.models.crf_rnn import CrfRnn
from spcrf.weights import Weights

STEP = 5


def run(data: Path) -> None:
    photographs = list(samples(data / "voc_test", step=STEP))
    models = sorted(MODELS, key=lambda model: model != "densecrf")
    times = 1e3 * np.mean([[measure(s, model) for model in models] for s in photographs], axis=0)
    header = ("Model", "Given segments, ms", "Over densecrf", "Segmenting too, ms")
    rows = (
        (model, round(given), f"{given / times[0, 0] - 1:+.0%}", round(whole))
        for model, (given, whole) in zip(models, times, strict=True)
    )
    print_table(f"Every model, on every {STEP}th image of voc_test", header, rows)


def measure(sample: Sample, model: str) -> list[float]:
    image, logits, _ = sample
    weights = Weights.initial(len(logits)) if isinstance(MODELS[model], CrfRnn) else None
    layers = [
        spcrf.segment_filter(image, spcrf.segment(image, method, **settings))
        for method, settings in MODELS[model].layers
    ]
    return seconds(
        lambda: spcrf.refine(image, logits, model=model, weights=weights, segments=layers),
        lambda: spcrf.refine(image, logits, model=model, weights=weights),
        repeats=2,
    )
