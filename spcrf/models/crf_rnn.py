"""CRF-RNN (Zheng et al., 2015): DenseCRF with trained matrices in place of its two weights."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from spcrf._shared.errors import InputError
from spcrf.models.dense import FINE, SEGMENT_DEFAULTS, dense_terms
from spcrf.models.model import Facts, Model, Values
from spcrf.models.plans import Layer, Pairwise, Plan
from spcrf.weights import Weights, WeightSource, as_weights

SPATIAL, BILATERAL = range(2)  # The plan's matrices.
_DEFAULTS = {"smooth_sigma": 3, "appearance_sigma": 160, "color_sigma": 3, "iterations": 10}


@dataclass(frozen=True, eq=False)
class CrfRnn(Model):
    """Without `weights`, its plans leave the matrices to the caller, who is training them."""

    weights: Weights | None = None

    def plan(self, p: Values, facts: Facts) -> Plan:
        unweighted = {**p, "smooth_weight": 1, "appearance_weight": 1}
        terms = [
            Pairwise(
                kernel, gain, BILATERAL if kernel.color_sigma else SPATIAL, row_normalized=True
            )
            for kernel, gain, *_ in dense_terms(unweighted, len(self.layers))
        ]
        matrices = []
        if self.weights:
            *kernels, compatibility = self.weights.matrices
            present = ... if facts.ids is None else np.ix_(facts.ids, facts.ids)
            matrices = [(compatibility @ matrix)[present] for matrix in kernels]
        return Plan(terms, int(p["iterations"]), self.layers, matrices=matrices)

    def with_weights(self, source: object) -> Self:
        if source is None:
            raise InputError(f"the model {self.name} needs trained matrices; give `weights=`")
        return replace(self, weights=as_weights(cast(WeightSource, source)))

    @property
    def trained_parameters(self) -> Values:
        return self.weights.parameters if self.weights else {}

    def check_classes(self, classes: int) -> None:
        if self.weights:
            self.weights.check_classes(classes)


MODELS = (
    CrfRnn("crf-rnn", _DEFAULTS),
    CrfRnn("crf-rnn-ho", _DEFAULTS | SEGMENT_DEFAULTS, (Layer("bgps", {"count": 15}), FINE)),
)
