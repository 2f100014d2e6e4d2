"""A plan: plain data that says which CRF to solve. Models write plans, and backends solve them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spcrf._shared.typing import Floats

if TYPE_CHECKING:
    from spcrf._shared.colors import Colors
    from spcrf.refining.result import Refinement
    from spcrf.scores import Scores


class Layer(NamedTuple):
    """A segmentation, as the arguments of `spcrf.segment`."""

    method: str
    settings: Mapping[str, Any]


class Kernel(NamedTuple):
    """A Gaussian over position and, with a `color_sigma`, over colour too.

    The colours are the image's, or those of the segment-filtered image numbered `layer`. A
    `brightness_sigma` replaces the colour sigma along the grey axis, where all bands rise together.
    """

    sigma: float
    color_sigma: float | None = None
    layer: int | None = None
    brightness_sigma: float | None = None


class Pairwise(NamedTuple):
    """A term. Its weight multiplies the plan's matrix numbered `matrix`, or else the identity."""

    kernel: Kernel
    weight: float
    matrix: int | None = None
    row_normalized: bool = False


class Potts(NamedTuple):
    """A robust P^N Potts clique on each connected region of one layer."""

    layer: int
    weight: float
    truncation: float
    unary_weight: float


class Reweighing(NamedTuple):
    """Soften the scores near their own doubts, and favour labels that have support `nearby`."""

    nearby: Kernel
    boost: float
    score_weight: float
    support_weight: float


@dataclass(frozen=True, eq=False)
class Plan:
    """What to do with one image.

    Attributes
    ----------
    layers : sequence of Layer
        The segmentations that terms and cliques refer to. The caller's own take their place.
    matrices : sequence of (K, K) arrays
        Over the planes of the scores. A row is the label that receives.
    before : Reweighing, optional
        What to do to the scores first.
    after : callable, optional
        Turns the whole image's result, given its colours and scores, into the final one.
    """

    terms: Sequence[Pairwise]
    iterations: int
    layers: Sequence[Layer] = ()
    cliques: Sequence[Potts] = ()
    matrices: Sequence[Floats] = ()
    before: Reweighing | None = None
    after: Callable[[Refinement, Colors, Scores], Refinement] | None = None

    @property
    def active_terms(self) -> list[Pairwise]:
        """The terms that can change the result."""
        return [term for term in self.terms if self.iterations and np.any(self.weight(term))]

    def weight(self, term: Pairwise) -> float | Floats:
        """Return a term's weight, times its matrix if it has one."""
        return term.weight if term.matrix is None else term.weight * self.matrices[term.matrix]
