"""Which parameters to try.

This is a pattern search on a logarithmic scale. Its trials come in rounds, and those of one round
differ in a single value, so they share most of their lattices.
"""

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from spcrf.parameters import MODELS, PARAMETERS, Parameters

# The search moves on to a shorter step when a round finds nothing better.
STEPS = (2.0, 1.4, 1.2)
# A trial must win by this many points, or the search would drift along flat directions.
MIN_GAIN = 0.05
# Beyond this factor from both the start and the default, values overfit and run slowly.
MAX_FACTOR = 8

Move = Mapping[str, float]  # a factor for each of some parameters


class Search:
    """Look for parameters that `measure` scores highly, in at most `budget` trials."""

    def __init__(
        self,
        start: Parameters,
        measure: Callable[[Sequence[Parameters]], Sequence[float]],
        budget: int,
        fixed: Collection[str] = (),
    ) -> None:
        self.start = self.best = start
        self.trials: list[tuple[Parameters, float]] = []
        self._measure, self._budget = measure, budget
        # Weights come first: they matter most, which counts on a small budget.
        free = (
            name for name in start.values if PARAMETERS[name].type is float and name not in fixed
        )
        self._free = sorted(free, key=lambda name: PARAMETERS[name].role == "width")

    def run(self) -> Parameters:
        """Return the best parameters found."""
        self._explore(STEPS[0])
        self._try(self._grid())
        for step in STEPS:
            while self._explore(step):
                pass
        return self.best

    def score(self, parameters: Parameters) -> float:
        """Return the score of a trial, or minus infinity if the budget did not reach it."""
        return next((score for tried, score in self.trials if tried == parameters), -float("inf"))

    def _explore(self, step: float) -> bool:
        """Move each value alone, then the helpful moves together. Return whether anything won."""
        centre = self.best
        weights = [name for name in self._free if PARAMETERS[name].role == "weight"]
        directions = [weights, *([name] for name in self._free)]
        pairs = [[dict.fromkeys(names, f) for f in (step, 1 / step)] for names in directions]
        self._try([centre, *(self._moved(centre, move) for pair in pairs for move in pair)])

        def gain(move: Move) -> float:
            return self.score(self._moved(centre, move)) - self.score(centre)

        helpful = [move for pair in pairs if gain(move := max(pair, key=gain)) >= MIN_GAIN]
        helpful.sort(key=gain, reverse=True)
        if helpful:
            blends = [helpful[:2], helpful[:3], helpful, helpful[:1] * 2]
            self._try(self._moved(centre, *moves) for moves in blends)
        return self.best != centre

    def _grid(self) -> Iterable[Parameters]:
        names = [name for name in self.start.values if name in self._free]
        grid = {name: PARAMETERS[name].grid for name in names if PARAMETERS[name].grid}
        for values in itertools.product(*grid.values()):
            yield self.best.replace(**dict(zip(grid, values, strict=True)))

    def _try(self, candidates: Iterable[Parameters]) -> None:
        new: list[Parameters] = []
        for candidate in candidates:
            if candidate not in new and all(candidate != tried for tried, _ in self.trials):
                new.append(candidate)
        if new := new[: self._budget - len(self.trials)]:
            self.trials += zip(new, self._measure(new), strict=True)
            winner = max(new, key=self.score)
            if self.score(winner) >= self.score(self.best) + MIN_GAIN:
                self.best = winner

    def _moved(self, centre: Parameters, *moves: Move) -> Parameters:
        values = dict(centre.values)
        for name, factor in itertools.chain.from_iterable(move.items() for move in moves):
            default, limits = MODELS[centre.model][name], PARAMETERS[name]
            low, high = sorted([self.start[name] or default, default])
            # No factor lifts a weight of zero.
            value = values[name] * factor or (default if factor > 1 else 0)
            if low / MAX_FACTOR <= value <= high * MAX_FACTOR:
                values[name] = min(max(float(f"{value:.3g}"), limits.minimum), limits.maximum)
        return centre.replace(**values)
