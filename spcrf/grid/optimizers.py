"""Ways to minimise an `Objective`.

An optimiser is called as ``optimizer(objective, start, report)`` and returns the weights. As it
goes it calls ``report(weights, seen)``, with the number of cases that it has evaluated so far.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError
from spcrf.grid.objectives import Objective

Report = Callable[[np.ndarray, int], object]
Optimizer = Callable[[Objective, np.ndarray, Report], np.ndarray]

DEFAULT_UPDATES = 500
MAX_WEIGHT = 1e6
# Approximate inference makes the objective jump, and a line search can spend long on a jump.
PATIENCE = 12
LEAST_PROGRESS = 1e-5


class DivergenceError(InputError):
    """Training went uphill."""

    def __init__(
        self, message: str = 'training diverged: lower `step=`, or use `optimizer="bfgs"`'
    ) -> None:
        super().__init__(message)


def ignore(weights: np.ndarray, seen: int) -> None:
    """The report that does nothing."""


class _Finished(Exception):
    pass


@dataclass(frozen=True)
class _BatchOptimizer:
    method: ClassVar[str]
    passes: int = 100
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        _settle_counts(self, "passes")
        _check_positive(tolerance=self.tolerance)

    def __call__(
        self, objective: Objective, start: np.ndarray, report: Report = ignore
    ) -> np.ndarray:
        from scipy.optimize import minimize

        best, lowest = start, [math.inf]

        def evaluate(weights: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal best
            value, gradient = objective(weights)
            if value < lowest[-1]:
                best = weights.copy()
            lowest.append(min(value, lowest[-1]))
            passes = len(lowest) - 1
            report(best, passes * len(objective))
            progress = lowest[max(0, passes - PATIENCE)] - lowest[-1]
            if passes >= self.passes or progress < LEAST_PROGRESS * abs(lowest[-1]):
                raise _Finished
            return value, gradient

        with suppress(_Finished):
            minimize(evaluate, start, jac=True, method=self.method, tol=self.tolerance)
        return best


class BFGS(_BatchOptimizer):
    """SciPy's BFGS. It returns the best weights that it met.

    Parameters
    ----------
    passes
        The most evaluations of the whole training set.
    tolerance
        Stop once no entry of the gradient is larger.
    """

    method = "BFGS"


class ConjugateGradient(_BatchOptimizer):
    """SciPy's nonlinear conjugate gradient, with the parameters of `BFGS`."""

    method = "CG"


@dataclass(frozen=True)
class _StochasticOptimizer:
    step: float = 0.3
    passes: int | None = None
    batch_size: int = 1

    def __post_init__(self) -> None:
        _settle_counts(self, "passes", "batch_size")
        _check_positive(step=self.step)

    def _passes(self, cases: int) -> int:
        return self.passes or math.ceil(DEFAULT_UPDATES / math.ceil(cases / self.batch_size))

    def _batches(self, cases: int) -> Iterator[tuple[int, slice, int]]:
        """Yield the passes completed, the next batch, and the count of cases seen after it."""
        for completed in range(self._passes(cases)):
            for first in range(0, cases, self.batch_size):
                last = min(first + self.batch_size, cases)
                yield completed, slice(first, last), completed * cases + last


@dataclass(frozen=True)
class SGD(_StochasticOptimizer):
    """Stochastic gradient descent on consecutive batches.

    Parameters
    ----------
    step
        The gain in the first pass. The objective is a mean, so one gain suits any image size.
    passes
        Passes over the training set. By default, enough for 500 updates.
    batch_size
        Cases for each update.
    anneal, tau
        With annealing, the gain in pass ``t = 1, 2, ...`` falls as ``1 / (tau + t)``. By default
        ``tau`` is a fifth of the passes.
    """

    anneal: bool = True
    tau: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        as_number(self.tau or 0, "`tau=`", float, 0)

    def __call__(
        self, objective: Objective, start: np.ndarray, report: Report = ignore
    ) -> np.ndarray:
        tau = self._passes(len(objective)) / 5 if self.tau is None else self.tau
        weights = start
        for completed, batch, seen in self._batches(len(objective)):
            gain = self.step / (1 + completed / (tau + 1)) if self.anneal else self.step
            weights = _bounded(weights - gain * objective(weights, batch)[1])
            report(weights, seen)
        return weights


@dataclass(frozen=True)
class SMD(_StochasticOptimizer):
    """Stochastic meta-descent: each weight has a gain, itself adapted by gradient descent.

    Parameters
    ----------
    step, passes, batch_size
        As for `SGD`. ``step`` is where every gain starts.
    mu
        The meta-gain. With 0, this is `SGD` without annealing.
    decay
        Schraudolph's lambda, from 0 to 1: how long a gain is held to account for its effects.
    """

    mu: float = 10.0
    decay: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        as_number(self.mu, "`mu=`", float, 0)
        as_number(self.decay, "`decay=`", float, 0, 1)

    def __call__(
        self, objective: Objective, start: np.ndarray, report: Report = ignore
    ) -> np.ndarray:
        weights, gains, trace = start, np.full(len(start), float(self.step)), np.zeros(len(start))
        for _, batch, seen in self._batches(len(objective)):
            gradient, product = objective.gradient_and_product(weights, trace, batch)
            gains = gains * np.maximum(0.5, 1 - self.mu * gradient * trace)
            weights = _bounded(weights - gains * gradient)
            trace = self.decay * trace - gains * (gradient + self.decay * product)
            report(weights, seen)
        return weights


def _bounded(weights: np.ndarray) -> np.ndarray:
    if not np.abs(weights).max() < MAX_WEIGHT:
        raise DivergenceError
    return weights


def _settle_counts(optimizer: object, *names: str) -> None:
    for name in names:
        if (value := getattr(optimizer, name)) is not None:
            object.__setattr__(optimizer, name, as_number(value, f"`{name}=`", int, 1))


def _check_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 < value < math.inf:
            raise InputError(f"`{name}=` must be a positive number, not {value}")


OPTIMIZERS: dict[str, Optimizer] = {
    "bfgs": BFGS(),
    "cg": ConjugateGradient(),
    "sgd": SGD(),
    "smd": SMD(),
}
