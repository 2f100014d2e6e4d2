"""`spcrf.refine(..., model="densecrf").labels` beside pydensecrf, from full-size logits.

Both run once on each image, in turn, on one thread. Lattice building is included.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

import spcrf
from benchmarks.datasets import samples
from benchmarks.harness import print_table, timed
from benchmarks.reference import PARAMETER_SETS, pydensecrf_labels

Job = tuple[np.ndarray, np.ndarray]
HEADER = ("Scores", "Parameters", "pydensecrf, ms", "spcrf, ms", "Ratio", "Worst agreement, %")


def run(data: Path) -> None:
    photographs = list(samples(data / "voc_test"))
    rows = (
        compare("the network's", name, ((s.image, s.full_size_logits()) for s in photographs))
        for name in PARAMETER_SETS
    )
    print_table("densecrf on voc_test", HEADER, rows)


def spcrf_labels(image: np.ndarray, logits: np.ndarray, **parameters: object) -> np.ndarray:
    return spcrf.refine(image, logits, model="densecrf", **parameters).labels


def compare(title: str, parameter_set: str, jobs: Iterable[Job]) -> tuple[object, ...]:
    """Return a table row: mean times, their ratio, and the labels' agreement on the worst image."""
    parameters, times, agreements = PARAMETER_SETS[parameter_set], [], []
    for image, logits in jobs:
        if not times:  # Load the compiled code, for few labels and for many.
            for scale in 1, 0.01:
                spcrf_labels(image[1:], logits[:, 1:] * scale, scores_are="logits", **parameters)
        peer_time, expected = timed(pydensecrf_labels, image, logits, **parameters)
        our_time, labels = timed(spcrf_labels, image, logits, **parameters)
        times.append((peer_time, our_time))
        agreements.append((labels == expected).mean())
    peer, ours = np.mean(times, axis=0)
    worst = f"{100 * min(agreements):.3f}"
    return title, parameter_set, round(1e3 * peer), 1e3 * ours, peer / ours, worst
