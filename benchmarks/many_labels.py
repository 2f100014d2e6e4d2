"""`densecrf` beside pydensecrf where no label can be dropped: every class wins somewhere.

The images are photographs from voc_test, and the scores are simulated at a sixteenth of their size.
"Confident" scores favour one class in each of 150 regions, about as strongly as a network does.
"Undecided" ones are noise, so that no pixel is certain and the engine has no shortcut at all.
"""

from pathlib import Path

import numpy as np

from benchmarks.datasets import Sample, samples
from benchmarks.densecrf import HEADER, Job, compare
from benchmarks.harness import print_table
from benchmarks.reference import PARAMETER_SETS

STRIDE = 16
REGIONS = (10, 15)
CONFIDENCE = 10.0


def run(data: Path) -> None:
    photographs = list(samples(data / "voc_test", step=25))
    rows = (
        compare(
            f"{classes} classes, {kind}",
            name,
            (simulated(photograph, classes, confidence) for photograph in photographs),
        )
        for classes in (2, 21, 150)
        for kind, confidence in [("confident", CONFIDENCE), ("undecided", 0)]
        for name in PARAMETER_SETS
    )
    print_table("densecrf with no label to drop", HEADER, rows)


def simulated(photograph: Sample, classes: int, confidence: float) -> Job:
    rng = np.random.default_rng(classes)
    height, width = (size // STRIDE for size in photograph.truth.shape)
    winners = rng.permutation(np.prod(REGIONS)).reshape(REGIONS) % classes
    rows, columns = np.indices((height, width))
    regions = winners[rows * REGIONS[0] // height, columns * REGIONS[1] // width]
    logits = rng.standard_normal((classes, height, width), np.float32)
    logits += confidence * (regions == np.arange(classes)[:, None, None])
    return photograph.image, photograph._replace(logits=logits).full_size_logits()
