"""Search on one half of the images, and let the other half decide."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from spcrf._shared.checks import as_number, check_name
from spcrf._shared.errors import InputError
from spcrf._shared.typing import FilePath
from spcrf.metrics import FIGURES, Difference, Evaluation, compare
from spcrf.metrics.figures import MEAN_RULES, find_figure
from spcrf.parameters import Parameters
from spcrf.refining import Setup
from spcrf.tuning.labelled import Labelled
from spcrf.tuning.search import Search
from spcrf.tuning.trials import Trials

DEFAULT_BUDGET = 100
MAX_BUDGET = 100_000


@dataclass(frozen=True)
class Tuning:
    """The result of `spcrf.tune`. Its scores are the metric on the held-out images.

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
        sign = FIGURES[self.metric].sign
        return sign * self.difference.low > 0 and sign * self.difference.high > 0

    @property
    def parameters(self) -> Parameters:
        """The parameters to use: `best` if it is an improvement, and otherwise `start`."""
        return self.best if self.improved else self.start

    def to_toml(self) -> str:
        """Return the parameter file, headed by what it scored."""
        outcome = "kept the starting parameters"
        if self.improved:
            verb = "lowered" if FIGURES[self.metric].is_distance else "raised"
            outcome = f"{verb} it to {self.best_score:.2f}"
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
        self, labelled: Labelled, jobs: int = 1, progress: Callable[[], object] = lambda: None
    ) -> Tuning:
        """Tune, on `jobs` images at a time."""
        held_out, searched = labelled.split(held_out_share=1 / 2, jobs=jobs)
        trials = Trials(self.setup, labelled.load, labelled.scorer, jobs, on_trial=progress)

        def evaluate(candidates: Sequence[Parameters], indices: list[int]) -> list[Evaluation]:
            return labelled.pool(trials.run(candidates, indices), self.metric, self.mean_over)

        sign = FIGURES[self.metric].sign

        def measure(candidates: Sequence[Parameters]) -> list[float]:
            return [sign * result[self.metric] for result in evaluate(candidates, searched)]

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
            [(parameters, sign * score) for parameters, score in search.trials],
        )
