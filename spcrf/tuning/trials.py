"""Score many sets of parameters on labelled images, without doing any work twice."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import relative_steps
from spcrf._shared.colors import Colors
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import ImageLike
from spcrf.metrics import Counts, Scorer, Truth
from spcrf.parameters import Parameters
from spcrf.refining import Problem, Setup
from spcrf.scores import Scores

KEPT_BYTES = 2**31


class Sample(NamedTuple):
    """A labelled image. Without `segments`, the model's own layers are computed."""

    colors: Colors
    scores: Scores
    truth: np.ndarray
    spacing: Sequence[float] | None = None
    segments: Sequence[ImageLike] | None = None

    @property
    def steps(self) -> tuple[float, ...]:
        return relative_steps(self.spacing)


class Trials:
    """Runs each round of trials image by image.

    So an image's lattices serve a whole round, yet only those of `jobs` images exist at once.
    Between rounds, colours, scores, segments and the truth's bands are kept for as many images as
    fit in `kept_bytes`. The others are loaded and segmented again.
    """

    def __init__(
        self,
        setup: Setup,
        load: Callable[[int], Sample],
        scorer: Scorer,
        jobs: int = 1,
        kept_bytes: int = KEPT_BYTES,
        on_trial: Callable[[], object] = lambda: None,
    ) -> None:
        self._setup, self._load, self._scorer = setup, load, scorer
        self._jobs, self._on_trial = jobs, on_trial
        self._kept: dict[int, tuple[Problem, Truth]] = {}
        self._free_bytes = kept_bytes
        self._lock = threading.Lock()

    def run(self, candidates: Sequence[Parameters], images: Sequence[int]) -> list[list[Counts]]:
        """Return the counts of each candidate on each image."""
        by_image = in_threads(partial(self._run_image, candidates), images, self._jobs)
        return [list(counts) for counts in zip(*by_image, strict=True)]

    def _run_image(self, candidates: Sequence[Parameters], index: int) -> list[Counts]:
        problem, truth = self._kept.get(index) or self._open(index)
        counts = []
        for parameters in candidates:
            counts.append(self._scorer.count(problem.solve(parameters).labels, truth))
            with self._lock:
                self._on_trial()
        problem.release()
        self._keep(index, problem, truth)
        return counts

    def _open(self, index: int) -> tuple[Problem, Truth]:
        colors, scores, labels, spacing, segments = self._load(index)
        steps = relative_steps(spacing)
        problem = Problem(self._setup, colors, scores, steps, segments, often=True)
        return problem, self._scorer.prepare(labels, spacing)

    def _keep(self, index: int, problem: Problem, truth: Truth) -> None:
        size = problem.nbytes + truth.nbytes
        with self._lock:
            if index not in self._kept and size <= self._free_bytes:
                self._free_bytes -= size
                self._kept[index] = problem, truth
