"""Approximate marginals of a binary pairwise model on any graph.

Each node is -1 or +1, and ``log p(x) = fields @ x + sum(couplings * x[i] * x[j]) - log_z``.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError
from spcrf.grid.graph import Graph

MAX_SWEEPS = 10**9


@dataclass(frozen=True)
class Beliefs:
    """The result of inference.

    Attributes
    ----------
    means : (N,) ndarray
        The expected value of each node, so the probability of +1 is ``(1 + means) / 2``.
    correlations : (E,) ndarray
        The expected product of each edge's two nodes.
    log_z : float
        The method's estimate of the log partition function.
    sweeps : int
        The sweeps taken. Fewer than ``max_sweeps`` means that the method converged.
    """

    means: np.ndarray
    correlations: np.ndarray
    log_z: float
    sweeps: int


Inference = Callable[[Graph, np.ndarray, np.ndarray], Beliefs]


@dataclass(frozen=True)
class _Sweeping:
    max_sweeps: int = 200
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        sweeps = as_number(self.max_sweeps, "`max_sweeps=`", int, 1, MAX_SWEEPS)
        object.__setattr__(self, "max_sweeps", sweeps)
        _check_share(tolerance=self.tolerance)

    @property
    def _limits(self) -> tuple[int, float]:
        return self.max_sweeps, float(self.tolerance)


class MeanField(_Sweeping):
    """Naive mean field, whose ``log_z`` is a lower bound.

    Parameters
    ----------
    max_sweeps
        The most passes over the nodes.
    tolerance
        A node is settled while its neighbours' means have moved by no more than this in all.
    """

    def __call__(self, graph: Graph, fields: ArrayLike, couplings: ArrayLike) -> Beliefs:
        """Infer from (N,) ``fields`` and (E,) ``couplings``; a number serves for every edge."""
        from spcrf.grid import kernels

        fields, couplings = _as_potentials(graph, fields, couplings)
        means = np.tanh(fields)
        state, drift = (fields, couplings, means), np.full(graph.size, np.inf)
        sweeps = kernels.mean_field_sweeps(graph.links, state, drift, self._limits)
        correlations = graph.products(means)
        states = (1 + np.concatenate([means.real, -means.real])) / 2
        states = states[states > 0]
        log_z = (fields @ means + couplings @ correlations).real - states @ np.log(states)
        return Beliefs(means, correlations, float(log_z), sweeps)


@dataclass(frozen=True)
class BeliefPropagation(_Sweeping):
    """Loopy sum-product belief propagation, with the Bethe ``log_z``. It is exact on trees.

    Parameters
    ----------
    max_sweeps
        The most passes over the nodes.
    tolerance
        A node is settled while its messages, as fields, have moved by no more than this in all.
    damping
        The share of its old value that a message keeps, from 0 to under 1. Try 0.5 where
        couplings of both signs stop it from converging.
    """

    damping: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_share(damping=self.damping)

    def __call__(self, graph: Graph, fields: ArrayLike, couplings: ArrayLike) -> Beliefs:
        """Infer from (N,) ``fields`` and (E,) ``couplings``; a number serves for every edge."""
        from spcrf.grid import kernels

        fields, couplings = _as_potentials(graph, fields, couplings)
        bounded = np.clip(couplings, -kernels.MAX_COUPLING, kernels.MAX_COUPLING)
        messages = np.ones(len(graph.ends), fields.dtype)
        model = graph.links, (fields, np.exp(2 * bounded), messages)
        drift = np.full(graph.size, np.inf)
        sweeps = kernels.propagation_sweeps(*model, drift, self._limits, float(self.damping))
        positive, negative = np.empty_like(fields), np.empty_like(fields)
        correlations = np.empty_like(couplings)
        log_z = kernels.propagation_beliefs(*model, positive, negative, correlations)
        log_z += ((couplings - bounded) @ correlations - bounded.sum()).real
        return Beliefs(positive - negative, correlations, float(log_z), sweeps)


def _check_share(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 <= value < 1:
            raise InputError(f"`{name}=` must be from 0 to under 1, not {value}")


def _as_potentials(
    graph: Graph, fields: ArrayLike, couplings: ArrayLike
) -> tuple[np.ndarray, np.ndarray]:
    dtype = complex if np.iscomplexobj(fields) or np.iscomplexobj(couplings) else float
    if np.ndim(couplings) == 0:
        couplings = np.full(len(graph.edges), couplings)
    fields = np.require(fields, dtype, ["C", "W"])
    couplings = np.require(couplings, dtype, ["C", "W"])
    if fields.shape != (graph.size,) or couplings.shape != (len(graph.edges),):
        raise InputError(
            f"the graph needs ({graph.size},) fields and ({len(graph.edges)},) couplings, "
            f"not {fields.shape} and {couplings.shape}"
        )
    if not (np.isfinite(fields).all() and np.isfinite(couplings).all()):
        raise InputError("the fields and couplings must be finite")
    return fields, couplings


INFERENCE: dict[str, Inference] = {"bp": BeliefPropagation(), "mean-field": MeanField()}
