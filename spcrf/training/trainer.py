"""Train on most of the images, and let the others decide whether the new weights are better."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np

from spcrf._shared.checks import as_number, check_name
from spcrf._shared.errors import InputError
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import FilePath
from spcrf.judge.weights import JudgeWeights
from spcrf.metrics import Difference, Evaluation, Scorer, compare
from spcrf.metrics.figures import MEAN_RULES, find_figure
from spcrf.models.model import Facts
from spcrf.refining import Problem, Setup
from spcrf.training.examples import SIDE, Example, as_example, pieces
from spcrf.tuning.labelled import Labelled
from spcrf.tuning.trials import Sample, Trials

DEFAULT_STEPS, MAX_STEPS = 1500, 10**7
EXAMPLE_BYTES = 2**31
_HELD_OUT_SHARE = 1 / 3
_RATE = 5e-4


@dataclass(frozen=True)
class Training:
    """The result of `spcrf.train`. Its scores are the metric on the held-out images.

    Attributes
    ----------
    start, trained : JudgeWeights
    network_score, start_score, trained_score : float
    difference : Difference
        From `start_score` to `trained_score`, with its 95% interval.
    improved : bool
        Whether `trained` scores better, both in all and on most of the held-out images.
    held_out : tuple of int
        The images that training did not see.
    """

    metric: str
    start: JudgeWeights
    trained: JudgeWeights
    network_score: float
    start_score: float
    trained_score: float
    difference: Difference
    improved: bool
    held_out: tuple[int, ...]

    @property
    def weights(self) -> JudgeWeights:
        """The weights to use: `trained` if they are an improvement, and otherwise `start`."""
        return self.trained if self.improved else self.start

    def save(self, path: FilePath) -> None:
        """Write the ``.npz`` file that `refine` reads as `weights=`."""
        self.weights.save(path)


@dataclass(frozen=True)
class Trainer:
    """How to train. See `spcrf.train` for the fields."""

    setup: Setup
    metric: str = "mean_iou"
    steps: int = DEFAULT_STEPS
    mean_over: str = "truth"

    def __post_init__(self) -> None:
        find_figure(self.metric)
        check_name("`mean_over=`", self.mean_over, MEAN_RULES)
        as_number(self.steps, "`steps=`", int, 1, MAX_STEPS)
        self._start()
        if not find_spec("torch"):
            raise InputError("training needs PyTorch: pip install 'spcrf[torch]'")

    def run(
        self,
        labelled: Labelled,
        jobs: int = 1,
        threads: int = 1,
        progress: Callable[[], object] = lambda: None,
    ) -> Training:
        """Train on this many `threads`. `jobs` images at a time fit in memory."""
        from spcrf.training.fitting import fit

        held_out, seen = labelled.split(_HELD_OUT_SHARE, jobs)
        load, _, scorer, _ = labelled

        def evaluate(setup: Setup, *changes: dict[str, float]) -> list[Evaluation]:
            candidates = [setup.parameters.replace(**change) for change in changes]
            counts = Trials(setup, load, scorer, jobs, kept_bytes=0).run(candidates, held_out)
            return labelled.pool(counts, self.metric, self.mean_over)

        network, before = evaluate(self.setup, {"iterations": 0}, {})
        start = self._start()
        own = self._with(replace(start, fine_tuned=True))
        most = max(EXAMPLE_BYTES // (6 * SIDE**2 * len(seen)), 1)
        by_image = in_threads(lambda n: _examples(own, load(n), scorer, n, most), seen, jobs)
        if not (examples := list(itertools.chain(*by_image))):
            raise InputError(
                "the scores draw no edge on a labelled pixel, so nothing can be learned"
            )

        arrays = fit(start.arrays, examples, int(self.steps), _RATE, threads, lambda _: progress())
        note = f"{start.note} Then fine-tuned by spcrf train on {len(seen)} images."
        trained = JudgeWeights(arrays, note, fine_tuned=True)
        (after,) = evaluate(self._with(trained), {})
        difference = compare(before, after, self.metric)
        sign = find_figure(self.metric).sign
        gains = sign * (after.per_image(self.metric) - before.per_image(self.metric))
        improved = bool(sign * difference.change > 0 and (gains > 0).sum() > (gains < 0).sum())
        scores = network[self.metric], before[self.metric], after[self.metric]
        return Training(self.metric, start, trained, *scores, difference, improved, tuple(held_out))

    def _start(self) -> JudgeWeights:
        if (judging := self.setup.plan(Facts()).judging) is None:
            raise InputError(
                'there is no network to train: give `model="learned"` and at least one iteration, '
                "or fit this model's parameters with spcrf tune"
            )
        return judging.weights

    def _with(self, weights: JudgeWeights) -> Setup:
        return replace(self.setup, model=self.setup.model.with_weights(weights))


def _examples(setup: Setup, sample: Sample, scorer: Scorer, seed: int, most: int) -> list[Example]:
    """Return up to `most` pieces of one image, drawn evenly from all that it has."""
    problem = Problem(setup, sample.colors, sample.scores, sample.steps, sample.segments)
    truth = scorer.without_void(scorer.prepare(sample.truth).labels)
    rng = np.random.default_rng(seed)
    found = (piece for pair in problem.examples(truth) for piece in pieces(as_example(*pair), rng))
    return heapq.nsmallest(most, found, key=lambda _: rng.random())
