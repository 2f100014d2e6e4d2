"""A trial of `spcrf.tune`, against refining the same images again with pydensecrf."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import spcrf
from benchmarks.datasets import Sample, samples
from benchmarks.harness import print_table, timed
from benchmarks.reference import PARAMETER_SETS, pydensecrf_labels

SIGMAS = ("smooth_sigma", "appearance_sigma", "color_sigma")
WEIGHT_ROUND = 7  # the start, then both weights and each alone, doubled and halved
WHOLE_SEARCH = 20


def run(data: Path, step: int = 3) -> None:
    header = ["Start", "Trials", "pydensecrf, ms", "spcrf, ms", "Ratio"]
    chosen = list(samples(data / "voc_tune", step=step))
    print_table("A densecrf tuning trial, an image, on one thread", header, _rows(chosen))


def _rows(chosen: Sequence[Sample]) -> Iterator[list[object]]:
    """spcrf's times include scoring the masks, which pydensecrf is spared."""
    _trial_times(chosen[:4], budget=WEIGHT_ROUND)  # compiles
    for name, start in PARAMETER_SETS.items():
        times, searched = _trial_times(chosen, params=start, budget=WEIGHT_ROUND, fixed=SIGMAS)
        theirs = 1000 * np.mean(
            [timed(pydensecrf_labels, s.image, s.full_size_logits(), **start)[0] for s in searched]
        )
        # An image's first trial builds its lattices; the others change only weights.
        ours = times.reshape(-1, WEIGHT_ROUND)[:, 1:].mean()
        yield [name, "that change only weights", theirs, ours, theirs / ours]
        ours = _trial_times(chosen, params=start, budget=WHOLE_SEARCH)[0].mean()
        yield [name, f"all of a search of {WHOLE_SEARCH}", theirs, ours, theirs / ours]


def _trial_times(chosen: Sequence[Sample], **options: object) -> tuple[np.ndarray, list[Sample]]:
    """Return the milliseconds of each trial on each searched image, and those images."""
    clock = [time.perf_counter()]
    result = spcrf.tune(
        *zip(*chosen, strict=True),
        model="densecrf",
        progress=lambda: clock.append(time.perf_counter()),
        **options,
    )
    searched = [sample for index, sample in enumerate(chosen) if index not in result.held_out]
    return 1000 * np.diff(clock)[: len(result.trials) * len(searched)], searched
