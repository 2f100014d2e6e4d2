"""A plan: plain data that says which CRF to solve. Models write plans, and backends solve them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spcrf._shared.typing import Floats
from spcrf.judge.weights import JudgeWeights

USUAL_LEAD = 12.0
"""The logits by which the judge expects the best class to lead, where the scores are surest."""
HARD_LEAD = 4.0
"""The same for a hard mask."""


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


class Judging(NamedTuple):
    """Solve the CRF on the image made `scale` times smaller, and accept only part of its result.

    The logits are multiplied by `gain` and smoothed for the CRF, and multiplied by `emphasis` too
    for the judge. That is the network or, given a `reach` in pixels, the rule of clear edges.
    """

    weights: JudgeWeights
    gain: float
    emphasis: float
    smoothing: float = 0.0
    scale: float = 1.0
    reach: float | None = None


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
    judging : Judging, optional
        What to do around the CRF. Backends need not know of it.
    """

    terms: Sequence[Pairwise]
    iterations: int
    layers: Sequence[Layer] = ()
    cliques: Sequence[Potts] = ()
    matrices: Sequence[Floats] = ()
    before: Reweighing | None = None
    judging: Judging | None = None

    @property
    def active_terms(self) -> list[Pairwise]:
        """The terms that can change the result."""
        return [term for term in self.terms if self.iterations and np.any(self.weight(term))]

    @property
    def kernels(self) -> set[Kernel]:
        """Those that solving the plan builds lattices for."""
        nearby = [self.before.nearby] if self.before else []
        return {*nearby, *(term.kernel for term in self.active_terms)}

    def weight(self, term: Pairwise) -> float | Floats:
        """Return a term's weight, times its matrix if it has one."""
        return term.weight if term.matrix is None else term.weight * self.matrices[term.matrix]
