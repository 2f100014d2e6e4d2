"""One image and its scores, solved whole or tile by tile."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from spcrf import models
from spcrf._shared.arrays import Window
from spcrf._shared.colors import Colors
from spcrf._shared.threads import in_threads
from spcrf.backends.pydensecrf import pydensecrf_mean_field
from spcrf.engine import Marginals, Memo, Unary, mean_field
from spcrf.engine.evidence import Evidence, timidity
from spcrf.parameters import Parameters
from spcrf.refining.result import Canvas, Refinement
from spcrf.refining.scene import Scene, compute_layer, given_layer
from spcrf.refining.tiling import Tile, plan_tiles, tile_pixels
from spcrf.scores import Scores
from spcrf.weights import Weights

# With more marginals than this, a tiled image computes them again if they are asked for.
_KEPT_MARGINALS = 2**24


class Problem:
    """Checked inputs for one model, to be solved once or, by one thread, with many parameters.

    Segments are computed once. An image that needs no tiles also keeps its lattices and, if it
    is to be solved `often`, what a change of weights leaves the same.
    """

    def __init__(
        self,
        model: str,
        colors: Colors,
        scores: Scores,
        steps: tuple[float, ...] = (1.0, 1.0),
        segments: Sequence[Any] | None = None,
        weights: Weights | None = None,
        threads: int = 1,
        often: bool = False,
    ) -> None:
        if segments is None:
            models.check_own_layers(model, colors.shape)
            compute = functools.partial(compute_layer, colors=colors, steps=steps)
            layers = in_threads(compute, models.LAYERS[model], threads)
        else:
            layers = [given_layer(layer, colors) for layer in segments]
        self.scene = Scene(colors, steps, layers)
        self.scores, self.threads = scores.within(colors.valid), threads
        self._weights = weights
        self._canvas = Canvas(colors.shape, colors.valid, scores.ids, scores.classes)
        self._box = _valid_box(colors)
        self._whole: tuple[Scene, Unary] | None = None
        # One memo at a time, for one way of reading the scores.
        self._memo_for = functools.lru_cache(1)(lambda _: Memo() if often else None)

    def solve(
        self, p: Parameters, engine: str = "numba", out: np.ndarray | None = None
    ) -> Refinement:
        """Refine with these parameters. `out`, of shape (C, *shape), receives the marginals."""
        if not self.scores.from_network:
            p = models.for_weak_scores(p)
        weighs_evidence = p.model == "balanced" and p.iterations and self.scores.from_network
        if weighs_evidence:
            p = models.for_colorfulness(p, self._colorfulness)
            boost = self._boost
        canvas, terms = self._canvas, self._terms(p)
        tiles = self._tiles(terms)
        labels = canvas.blank_labels()
        if out is not None:
            canvas.clear(out)
        is_small = len(canvas.ids) * labels.size <= _KEPT_MARGINALS
        keeps_marginals = out is None and (len(tiles) == 1 or is_small)
        kept: list[tuple[Tile, Marginals]] = []

        def solve_tile(tile: Tile) -> None:
            scene, unary = self._whole or self._inputs(tile.window)
            if len(tiles) == 1:
                self._whole = scene, unary
            reading = None
            if weighs_evidence:
                nearby = scene.lattice(models.support_kernel(p))
                reading = nearby, boost, p["score_weight"], p["support_weight"]
                unary = Evidence(unary, *reading)
            memo = self._memo_for(reading) if len(tiles) == 1 else None
            marginals = _infer(scene, unary, terms, p, engine, memo)
            canvas.paste_labels(tile, marginals, labels)
            if out is not None:
                canvas.paste_probabilities(tile, marginals, out)
            if keeps_marginals:
                kept.append((tile, marginals))

        def solve_again() -> np.ndarray:
            return self.solve(p, engine, canvas.blank_probabilities()).probabilities

        in_threads(solve_tile, tiles, self.threads)
        result = functools.partial(Refinement, labels, canvas.valid, canvas.classes)
        if out is not None:
            return result(lambda: out)
        return result(functools.partial(canvas.assemble, kept) if keeps_marginals else solve_again)

    @functools.cached_property
    def _colorfulness(self) -> int:
        return self.scene.colors.colorfulness()

    @functools.cached_property
    def _boost(self) -> float:
        return timidity(self.scores)

    def _terms(self, p: Parameters) -> list[models.Pairwise]:
        if not p.iterations:
            return []
        present = np.ix_(self.scores.ids, self.scores.ids)
        return [
            term._replace(weight=np.asarray(term.weight)[present]) if np.ndim(term.weight) else term
            for term in models.pairwise_terms(p, len(self.scene.layers), self._weights)
        ]

    def _tiles(self, terms: Sequence[models.Pairwise]) -> list[Tile]:
        if not self._box:
            return []
        widest = max((term.kernel.sigma for term in terms), default=1)
        bands = self.scene.colors.values.shape[-1]
        limit = tile_pixels(len(self._box), len(self.scores.ids), bands, self.scores.are_scribbles)
        return plan_tiles(self._box, limit, [widest / step for step in self.scene.steps])

    def _inputs(self, window: Window) -> tuple[Scene, Unary]:
        origin = tuple(part.start - box.start for part, box in zip(window, self._box, strict=True))
        unary = Unary(self.scores, self.scores.covered, window, self.scores.kind != "logits")
        return self.scene.crop(window, origin), unary


def _infer(
    scene: Scene,
    unary: Unary,
    terms: Sequence[models.Pairwise],
    p: Parameters,
    engine: str,
    memo: Memo | None,
) -> Marginals:
    if engine == "pydensecrf":
        return pydensecrf_mean_field(unary, scene, terms, p.iterations)
    built = [scene.term(term) for term in terms]
    return mean_field(unary, built, p.iterations, cliques=scene.cliques(p), memo=memo)


def _valid_box(colors: Colors) -> Window:
    """Return the smallest window that holds every valid pixel; empty if there are none."""
    if colors.valid is None:
        return tuple(slice(0, side) for side in colors.shape)
    axes = range(colors.valid.ndim)
    used = [np.flatnonzero(colors.valid.any(axis=tuple(set(axes) - {axis}))) for axis in axes]
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in used if len(along))
