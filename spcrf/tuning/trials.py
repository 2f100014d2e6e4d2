"""Score many sets of parameters on labelled images, without doing any work twice."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spcrf._shared.colors import Colors
from spcrf._shared.threads import in_threads
from spcrf.metrics import Counts, Scorer, Truth
from spcrf.parameters import Parameters
from spcrf.scores import Scores
from spcrf.weights import Weights

if TYPE_CHECKING:
    from spcrf.refining.problem import Problem

KEPT_BYTES = 2**31


class Sample(NamedTuple):
    """A labelled image. Without `segments`, the model's own layers are computed."""

    colors: Colors
    scores: Scores
    truth: np.ndarray
    steps: tuple[float, ...] = (1.0, 1.0)
    segments: Sequence[Any] | None = None


class Trials:
    """Runs each round of trials image by image.

    So an image's lattices serve a whole round, yet only those of `jobs` images exist at once.
    Between rounds, colours, scores, segments and the truth's bands are kept for as many images as
    fit in `kept_bytes`. The others are loaded and segmented again.
    """

    def __init__(
        self,
        load: Callable[[int], Sample],
        scorer: Scorer,
        weights: Weights | None = None,
        jobs: int = 1,
        kept_bytes: int = KEPT_BYTES,
        on_trial: Callable[[], object] = lambda: None,
    ) -> None:
        self._load, self._scorer, self._weights = load, scorer, weights
        self._jobs, self._on_trial = jobs, on_trial
        self._kept: dict[int, tuple[Sample, Truth]] = {}
        self._free_bytes = kept_bytes
        self._lock = threading.Lock()

    def run(self, candidates: Sequence[Parameters], images: Sequence[int]) -> list[list[Counts]]:
        """Return the counts of each candidate on each image."""
        by_image = in_threads(partial(self._run_image, candidates), images, self._jobs)
        return [list(counts) for counts in zip(*by_image, strict=True)]

    def _run_image(self, candidates: Sequence[Parameters], index: int) -> list[Counts]:
        problem, truth = self._open(index, candidates[0].model)
        counts = []
        for parameters in candidates:
            counts.append(self._scorer.count(problem.solve(parameters).labels, truth))
            with self._lock:
                self._on_trial()
        return counts

    def _open(self, index: int, model: str) -> tuple[Problem, Truth]:
        from spcrf.refining.problem import Problem

        sample, truth = self._kept.get(index) or (self._load(index), None)
        colors, scores, labels, steps, segments = sample
        problem = Problem(model, colors, scores, steps, segments, self._weights, often=True)
        if truth is None:
            truth = self._scorer.prepare(labels)
            arrays = scores.source.array, labels, truth.labels, *truth.bands.values()
            images = colors.values, *problem.scene.layers
            size = sum(getattr(array, "nbytes", 0) for array in (*images, *arrays))
            with self._lock:
                if size <= self._free_bytes:
                    self._free_bytes -= size
                    self._kept[index] = sample._replace(segments=problem.scene.layers), truth
        return problem, truth
