"""Inference by pydensecrf itself, to check a result against."""

from types import SimpleNamespace

import numpy as np

from spcrf import engine
from spcrf._shared.errors import InputError
from spcrf.backends.backend import Solution
from spcrf.backends.numba import NumbaBackend
from spcrf.models.plans import Plan


class PydensecrfBackend(NumbaBackend):
    """It starts from the same logits as the Numba backend."""

    @staticmethod
    def supports(plan: Plan) -> bool:
        is_plain = all(term.matrix is None and not term.row_normalized for term in plan.terms)
        return is_plain and not plan.cliques

    def solve(self, plan: Plan) -> Solution:
        try:
            from pydensecrf.densecrf import DenseCRF
        except ImportError as error:
            raise InputError(
                "that engine is not installed: pip install 'spcrf[reference]'"
            ) from error
        if DenseCRF.__module__.startswith("spcrf."):
            raise InputError(
                "`pydensecrf` is spcrf's drop-in here; compare in a process without it"
            )
        if self.scene.colors.valid is not None:
            raise InputError('pydensecrf cannot leave out nodata pixels; give `engine="numba"`')

        unary = self._reweighed(plan)
        logits, _ = unary.logits(np.ones(unary.classes, bool))
        energy = np.empty((unary.classes, unary.pixels), np.float32)
        crf = DenseCRF(unary.pixels, unary.classes)
        crf.setUnaryEnergy(-engine.chunks.unpack(logits, np.arange(unary.classes), energy))
        for term in plan.active_terms:
            features = engine.image_features(*self.scene.features(term.kernel))[:, : unary.pixels]
            crf.addPairwiseEnergy(np.ascontiguousarray(features), float(term.weight))
        q = np.array(crf.inference(plan.iterations)).reshape(unary.classes, *unary.shape)
        return SimpleNamespace(labels=q.argmax(axis=0), probabilities=q)
