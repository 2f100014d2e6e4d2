"""Search on one half of the images, and let the other half decide."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spcrf._shared.arrays import size_text, slabs
from spcrf._shared.checks import as_number, check_name
from spcrf._shared.errors import InputError
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import FilePath
from spcrf.metrics import FIGURES, Counts, Difference, Evaluation, Scorer, compare
from spcrf.metrics.figures import MEAN_RULES, find_figure
from spcrf.parameters import Parameters
from spcrf.refining import Setup, unrefined_labels
from spcrf.tuning.search import Search
from spcrf.tuning.trials import Sample, Trials

DEFAULT_BUDGET = 100
MAX_BUDGET = 100_000
MIN_IMAGES = 4


@dataclass(frozen=True)
class Tuning:
    """The result of `spcrf.tune`. Its scores are percentages on the held-out images.

    Attributes
    ----------
    start, best : Parameters
        Where the search began, and the best that it found on its own images.
    network_score, start_score, best_score : float
    difference : Difference
        From `start_score` to `best_score`, with its 95% interval.
    held_out : tuple of int
        The images that the search did not see.
    trials : list of (Parameters, float)
        Each trial with its score on the search's images.
    """

    metric: str
    start: Parameters
    best: Parameters
    network_score: float
    start_score: float
    best_score: float
    difference: Difference
    held_out: tuple[int, ...]
    trials: list[tuple[Parameters, float]]

    @property
    def improved(self) -> bool:
        """Whether `best` beats `start` on the held-out images by more than chance."""
        return self.difference.low > 0

    @property
    def parameters(self) -> Parameters:
        """The parameters to use: `best` if it is an improvement, and otherwise `start`."""
        return self.best if self.improved else self.start

    def to_toml(self) -> str:
        """Return the parameter file, headed by what it scored."""
        outcome = "kept the starting parameters"
        if self.improved:
            outcome = f"raised it to {self.best_score:.2f}"
        return (
            f"# {FIGURES[self.metric].title} on {len(self.held_out)} held-out images was "
            f"{self.start_score:.2f}; spcrf tune {outcome}.\n{self.parameters.to_toml()}"
        )

    def save(self, path: FilePath) -> None:
        """Write the parameter file that `refine` reads."""
        Path(path).write_text(self.to_toml(), encoding="utf-8")


@dataclass(frozen=True)
class Tuner:
    """What to search for. See `spcrf.tune` for the fields."""

    setup: Setup
    metric: str = "mean_iou"
    budget: int = DEFAULT_BUDGET
    fixed: Collection[str] = ()
    mean_over: str = "truth"

    def __post_init__(self) -> None:
        find_figure(self.metric)
        check_name("`mean_over=`", self.mean_over, MEAN_RULES)
        as_number(self.budget, "`budget=`", int, 1, MAX_BUDGET)
        start = self.setup.parameters
        if unknown := set(self.fixed) - set(start.values):
            raise InputError(
                f"`fixed=` names {min(unknown)}, but the parameters of {start.model} are "
                f"{', '.join(start.values)}"
            )

    def most_solutions(self, images: int) -> int:
        """Return how many times `run` refines an image, if it uses up its budget."""
        return self.budget * (images - images // 2) + 3 * (images // 2)

    def run(
        self,
        load: Callable[[int], Sample],
        images: int,
        scorer: Scorer,
        jobs: int = 1,
        progress: Callable[[], object] = lambda: None,
        names: Sequence[object] = (),
    ) -> Tuning:
        """Tune on the samples that `load` gives by number, whose truths have these `names`."""
        if images < MIN_IMAGES:
            raise InputError(
                f"tuning holds half of the images out, so it needs at least {MIN_IMAGES}, "
                f"not {images}; label more, ideally 50"
            )

        def count_network(index: int) -> Counts:
            colors, scores, truth, *_ = load(index)
            return scorer.count(
                unrefined_labels(scores, colors.shape, colors.valid), scorer.prepare(truth)
            )

        Evaluation(scorer, in_threads(count_network, range(images), jobs)).check(names)
        order = np.random.default_rng(0).permutation(images).tolist()
        held_out, searched = sorted(order[: images // 2]), sorted(order[images // 2 :])
        trials = Trials(self.setup, load, scorer, jobs, on_trial=progress)

        def evaluate(candidates: Sequence[Parameters], indices: list[int]) -> list[Evaluation]:
            counts = trials.run(candidates, indices)
            results = [Evaluation(scorer, each, self.mean_over) for each in counts]
            if np.isnan(results[0][self.metric]):
                raise InputError(f"{self.metric} is undefined on these masks; change `metric=`")
            return results

        def measure(candidates: Sequence[Parameters]) -> list[float]:
            return [result[self.metric] for result in evaluate(candidates, searched)]

        start = self.setup.parameters
        search = Search(start, measure, int(self.budget), self.fixed)
        best = search.run()
        finalists = [start.replace(iterations=0), start, best]
        network, before, after = evaluate(finalists, held_out)
        return Tuning(
            self.metric,
            start,
            best,
            network[self.metric],
            before[self.metric],
            after[self.metric],
            compare(before, after, self.metric),
            tuple(held_out),
            search.trials,
        )


def check_sample(sample: Sample, setup: Setup) -> int | None:
    """Refuse a sample that would fail. Return the number of classes, if the scores show it."""
    if sample.truth.shape != sample.colors.shape:
        raise InputError(
            f"the truth is {size_text(sample.truth.shape)} but the image is "
            f"{size_text(sample.colors.shape)}; give masks of the images' own size"
        )
    scores = sample.scores.within(sample.colors.valid)
    for rows in slabs(scores.shape[1], math.prod(scores.shape) // scores.shape[1]):
        scores[:, rows, *[slice(None)] * (len(scores.shape) - 2)]  # Reading checks the values.
    layers = None if sample.segments is None else len(sample.segments)
    setup.check(sample.colors.shape, scores.classes, layers)
    return scores.classes if scores.from_network else None


def common_classes(counts: Iterable[int | None]) -> int | None:
    """Return the number of classes that every image shows, if they agree."""
    distinct = set(counts)
    return distinct.pop() if len(distinct) == 1 else None
