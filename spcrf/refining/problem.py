"""One image and its scores, solved whole or tile by tile."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spcrf._shared.arrays import Window
from spcrf._shared.colors import Colors
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import ImageLike
from spcrf.backends import BACKENDS
from spcrf.backends.backend import Backend, Solution
from spcrf.backends.scene import Scene
from spcrf.models.plans import Layer, Plan
from spcrf.parameters import Parameters
from spcrf.refining.facts import MeasuredFacts
from spcrf.refining.layers import make_layers
from spcrf.refining.repeat import Repeat
from spcrf.refining.result import Canvas, Refinement
from spcrf.refining.setup import Setup
from spcrf.refining.tiling import Tile, plan_tiles, tile_pixels
from spcrf.scores import Scores

# With more marginals than this, a tiled image computes them again if they are asked for.
_KEPT_MARGINALS = 2**24


class Problem:
    """Inputs that pass `setup.check`, to be solved once or, by one thread, with many parameters.

    Segments last for as long as the plans name the same ones. An image that needs no tiles also
    keeps its backend, and tells it whether it is to be solved `often`.
    """

    def __init__(
        self,
        setup: Setup,
        colors: Colors,
        scores: Scores,
        steps: tuple[float, ...] = (1.0, 1.0),
        segments: Sequence[ImageLike] | None = None,
        threads: int = 1,
        often: bool = False,
    ) -> None:
        self.scores = scores.within(colors.valid)
        colors = replace(colors, valid=scores.coverage(colors.shape, colors.valid))
        self.scene = Scene(colors, steps)
        self._setup, self._segments, self._threads, self._often = setup, segments, threads, often
        given_layers = None if segments is None else len(segments)
        self._facts = MeasuredFacts(colors, self.scores, given_layers)
        self._canvas = Canvas(colors.shape, colors.valid, scores.ids, scores.classes)
        self._box = _valid_box(colors)
        self._layers: Sequence[Layer] | None = None
        self._whole: Backend | None = None

    def solve(
        self, parameters: Parameters | None = None, out: np.ndarray | None = None
    ) -> Refinement:
        """Refine with the setup's parameters or others. (C, *shape) `out` gets the marginals."""
        setup = replace(self._setup, parameters=parameters or self._setup.parameters)
        plan = setup.plan(self._facts)
        result = self.infer(plan, out)
        return plan.after(result, self.scene.colors, self.scores) if plan.after else result

    def infer(self, plan: Plan, out: np.ndarray | None = None) -> Refinement:
        """Solve a plan's CRF, without its step `after`."""
        if plan.layers != self._layers:
            colors, steps = self.scene.colors, self.scene.steps
            layers = make_layers(plan.layers, self._segments, colors, steps, self._threads)
            self.scene, self._layers = replace(self.scene, layers=layers), plan.layers
            self.release()
        canvas, tiles = self._canvas, self._tiles(plan)
        labels = canvas.blank_labels()
        if out is not None:
            canvas.clear(out)
        is_small = len(canvas.ids) * labels.size <= _KEPT_MARGINALS
        keeps_marginals = out is None and (len(tiles) == 1 or is_small)
        kept: list[tuple[Tile, Solution]] = []

        def solve_tile(tile: Tile) -> None:
            solution = self._backend(tile.window).solve(plan)
            canvas.paste_labels(tile, solution, labels)
            if out is not None:
                canvas.paste_probabilities(tile, solution, out)
            if keeps_marginals:
                kept.append((tile, solution))

        in_threads(solve_tile, tiles, self._threads)
        result = functools.partial(Refinement, labels, canvas.valid, canvas.classes)
        if out is not None:
            return result(lambda: out)
        if keeps_marginals:
            detachers = [each.detach for _, each in kept if hasattr(each, "detach")]
            return result(functools.partial(canvas.assemble, kept), detachers)
        inputs = self.scene.colors.values, self.scores.source.array
        repeat = Repeat(functools.partial(self.infer, plan), inputs, canvas, labels)
        return result(repeat.probabilities, [repeat.detach])

    @property
    def nbytes(self) -> int:
        """The memory that stays after `release`."""
        inputs = self.scene.colors.values, self.scores.source.array, *(self._segments or ())
        return sum(getattr(array, "nbytes", 0) for array in (*inputs, *self.scene.layers))

    def release(self) -> None:
        """Free what the backend has built, and keep the segments."""
        self._whole = None

    def _tiles(self, plan: Plan) -> list[Tile]:
        if not self._box:
            return []
        widest = max((term.kernel.sigma for term in plan.active_terms), default=1)
        bands = self.scene.colors.values.shape[-1]
        limit = tile_pixels(len(self._box), len(self.scores.ids), bands, self.scores.are_scribbles)
        return plan_tiles(self._box, limit, [widest / step for step in self.scene.steps])

    def _backend(self, window: Window) -> Backend:
        origin = tuple(part.start - box.start for part, box in zip(window, self._box, strict=True))
        make, whole = BACKENDS[self._setup.engine], (self.scores, self.scene.colors.shape)
        if window != self._box:
            return make(self.scene.crop(window, origin), *whole, window)
        if self._whole is None:
            self._whole = make(self.scene.crop(window, origin), *whole, window, self._often)
        return self._whole


def _valid_box(colors: Colors) -> Window:
    """Return the smallest window that holds every valid pixel; empty if there are none."""
    if colors.valid is None:
        return tuple(slice(0, side) for side in colors.shape)
    axes = range(colors.valid.ndim)
    used = [np.flatnonzero(colors.valid.any(axis=tuple(set(axes) - {axis}))) for axis in axes]
    return tuple(slice(int(along[0]), int(along[-1]) + 1) for along in used if len(along))
