"""Plans solved on the CPU by `spcrf.engine`, which loads Numba only when it is first used."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from spcrf import engine, superpixels
from spcrf._shared.arrays import Shape, Window
from spcrf._shared.threads import side_by_side
from spcrf.backends.backend import Backend, Solution
from spcrf.backends.scene import Scene
from spcrf.models.plans import Kernel, Pairwise, Plan
from spcrf.scores import Scores

_KEPT_LATTICES = 10


@dataclass(eq=False)
class NumbaBackend(Backend):
    def __post_init__(self) -> None:
        scene, often = self.scene, self.often
        self._unary = unary_of(self.scores, self.shape, self.window)
        # None of these refers to the backend, so its memory is freed as soon as it is dropped.
        self._lattice = functools.lru_cache(_KEPT_LATTICES)(functools.partial(lattice_of, scene))
        self._regions = functools.cache(functools.partial(_regions_of, scene))
        # A memo holds for one way of reading the scores.
        self._memo = functools.lru_cache(1)(lambda _: engine.Memo() if often else None)

    @staticmethod
    def supports(plan: Plan) -> bool:
        return True

    def solve(self, plan: Plan) -> Solution:
        # Those with colours take long, and differ for every image.
        slow = {term.kernel: None for term in plan.active_terms if term.kernel.color_sigma}
        side_by_side(self._lattice, [*slow][:_KEPT_LATTICES], self._unary.pixels)
        unary = self._reweighed(plan)
        terms = [
            engine.Term(self._lattice(term.kernel), plan.weight(term), normalization_of(term))
            for term in plan.active_terms
        ]
        cliques = [engine.Cliques(self._regions(layer), *costs) for layer, *costs in plan.cliques]
        memo = self._memo(plan.before)
        return engine.mean_field(unary, terms, plan.iterations, cliques=cliques, memo=memo)

    def _reweighed(self, plan: Plan) -> engine.Unary:
        if plan.before is None:
            return self._unary
        nearby, *weights = plan.before
        return engine.Evidence(self._unary, self._lattice(nearby), *weights)


def unary_of(scores: Scores, shape: Shape, window: Window) -> engine.Unary:
    return engine.Unary(scores, shape, window, scores.kind != "logits", scores.extent)


def lattice_of(scene: Scene, kernel: Kernel) -> engine.Lattice:
    features = scene.features(kernel)._asdict()
    return engine.Lattice.for_image(**features, valid=scene.colors.valid)


def normalization_of(term: Pairwise) -> engine.Normalization:
    return engine.Normalization.AFTER if term.row_normalized else engine.Normalization.SYMMETRIC


def _regions_of(scene: Scene, layer: int) -> engine.Segments:
    return engine.Segments(superpixels.connected_regions(scene.layers[layer]))
