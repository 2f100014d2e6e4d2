"""One image and its scores, solved whole or tile by tile."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from spcrf import models
from spcrf.arrays import Window, release_pages
from spcrf.colors import Colors
from spcrf.engine import Marginals, Unary, mean_field
from spcrf.parameters import Parameters
from spcrf.reference import pydensecrf_mean_field
from spcrf.scene import Scene, compute_layer, given_layer
from spcrf.scores import Scores
from spcrf.tiling import Tile, plan_tiles
from spcrf.weights import Weights


@dataclass(eq=False)
class Refinement:
    """The result of `spcrf.refine`.

    Attributes
    ----------
    labels : (*shape) uint8, or uint16 past 256 classes
        Class ids. Nodata pixels hold the type's largest value, which is then never a class.
    valid : (*shape) bool or None
        False at nodata pixels; None when there are none.
    classes : int
    """

    labels: np.ndarray
    valid: np.ndarray | None
    classes: int
    _probabilities: Callable[[], np.ndarray]

    @functools.cached_property
    def probabilities(self) -> np.ndarray:
        """The (C, *shape) float32 marginals, zero at nodata pixels.

        They are computed on first use, partly from the scores, so read them before changing those.
        """
        return self._probabilities()

    def __getstate__(self) -> dict[str, Any]:
        """Let a result cross to another process without the scores and lattices behind it."""
        return vars(self) | {"probabilities": self.probabilities, "_probabilities": None}


class Problem:
    """Checked inputs for one model, to be solved once or, by one thread, with many parameters.

    Segments are computed once. An image that needs no tiles also keeps its lattices.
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
    ) -> None:
        self.scores, self.threads = scores.within(colors.valid), threads
        self._weights = weights
        if segments is None:
            compute = functools.partial(compute_layer, colors=colors, steps=steps)
            layers = self._map(compute, models.LAYERS[model])
        else:
            layers = [given_layer(layer, colors) for layer in segments]
        self.scene = Scene(colors, steps, layers)
        self._box = _valid_box(colors)
        self._whole: tuple[Scene, Unary] | None = None

    @property
    def nbytes(self) -> int:
        """Roughly the memory that is held between solutions."""
        return sum(part.nbytes for part in self._whole or [self.scene])

    def solve(
        self, p: Parameters, engine: str = "numba", out: np.ndarray | None = None
    ) -> Refinement:
        """Refine with these parameters. `out`, zeroed and (C, *shape), receives the marginals."""
        colors, classes = self.scene.colors, self.scores.classes
        terms = [self._for_present_classes(term) for term in self._pairwise_terms(p)]
        widest = max((term.kernel.sigma for term in terms), default=1)
        sigmas = [widest / step for step in self.scene.steps]
        tiles = plan_tiles(self._box, len(self.scores.ids), sigmas) if self._box else []
        labels = np.zeros(colors.shape, np.min_scalar_type(classes - (colors.valid is None)))

        def solve_tile(tile: Tile) -> Marginals | None:
            scene, unary = self._inputs(tile.window, keep=len(tiles) == 1)
            if engine == "pydensecrf":
                marginals = pydensecrf_mean_field(unary, scene, terms, p.iterations)
            else:
                built = [scene.term(term) for term in terms]
                marginals = mean_field(unary, built, p.iterations, cliques=scene.cliques(p))
            found = marginals.labels[tile.core_in_window]
            is_complete = len(self.scores.ids) == classes
            labels[tile.core] = found if is_complete else self.scores.ids[found]
            if out is not None:
                _write_probabilities(marginals, tile, self.scores.ids, colors.valid, out)
            return marginals if len(tiles) == 1 else None

        solved = self._map(solve_tile, tiles)
        if colors.valid is not None:
            labels[~colors.valid] = np.iinfo(labels.dtype).max

        # A result outlives its problem, so one in a single piece holds on to no lattice.
        ids, lone = self.scores.ids, solved[0] if len(tiles) == 1 else None
        solve_again = None if lone or out is not None else functools.partial(self.solve, p, engine)

        def probabilities() -> np.ndarray:
            if out is not None:
                return out
            everywhere = np.zeros((classes, *colors.shape), np.float32)
            if solve_again:
                solve_again(everywhere)
            elif lone:
                _write_probabilities(lone, tiles[0], ids, colors.valid, everywhere)
            return everywhere

        return Refinement(labels, colors.valid, classes, probabilities)

    def _pairwise_terms(self, p: Parameters) -> list[models.Pairwise]:
        return (
            models.pairwise_terms(p, len(self.scene.layers), self._weights) if p.iterations else []
        )

    def _for_present_classes(self, term: models.Pairwise) -> models.Pairwise:
        if isinstance(term.weight, np.ndarray):
            return term._replace(weight=term.weight[np.ix_(self.scores.ids, self.scores.ids)])
        return term

    def _inputs(self, window: Window, keep: bool) -> tuple[Scene, Unary]:
        if self._whole:
            return self._whole
        origin = tuple(part.start - box.start for part, box in zip(window, self._box, strict=True))
        unary = Unary(self.scores, self.scores.covered, window, self.scores.kind != "logits")
        inputs = self.scene.crop(window, origin), unary
        self._whole = inputs if keep else None
        return inputs

    def _map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        if min(self.threads, len(items)) < 2:
            return [function(item) for item in items]
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(function, items))


def _valid_box(colors: Colors) -> Window:
    """Return the smallest window that holds every valid pixel; empty if there are none."""
    if colors.valid is None:
        return tuple(slice(0, side) for side in colors.shape)
    axes = range(colors.valid.ndim)
    used = [np.flatnonzero(colors.valid.any(axis=tuple(set(axes) - {axis}))) for axis in axes]
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in used if len(along))


def _write_probabilities(
    marginals: Marginals, tile: Tile, ids: np.ndarray, valid: np.ndarray | None, out: np.ndarray
) -> None:
    for label, plane in zip(ids, marginals.probabilities, strict=True):
        core = plane[tile.core_in_window]
        out[label][tile.core] = core if valid is None else core * valid[tile.core]
    release_pages(out)
