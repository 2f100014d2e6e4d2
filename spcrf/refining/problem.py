"""One image and its scores, solved whole or tile by tile."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from spcrf._shared.arrays import Window
from spcrf._shared.colors import Colors
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import ImageLike, Integers
from spcrf.backends.backend import Backend, Solution
from spcrf.models.plans import Judging, Plan
from spcrf.parameters import Parameters
from spcrf.refining.facts import MeasuredFacts
from spcrf.refining.layout import Layout
from spcrf.refining.repeat import Repeat
from spcrf.refining.result import Canvas, Refinement
from spcrf.refining.setup import Setup
from spcrf.refining.tiling import Tile
from spcrf.scores import Scores

if TYPE_CHECKING:
    from spcrf.judge.judging import Question
    from spcrf.refining.judged import JudgedCrf

# With more marginals than this, a tiled image computes them again if they are asked for.
_KEPT_MARGINALS = 2**24


class Problem:
    """Inputs that pass `setup.check`, to be solved once or, by one thread, with many parameters.

    Segments last for as long as the plans name the same ones. An image that needs no tiles also
    keeps its backend, and tells it whether it is to be solved `often`. With `stays`, it may
    leave the probabilities on the setup's device.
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
        stays: bool = False,
    ) -> None:
        self._engine, self._device = setup.backend, setup.on().device
        self._scores, self._steps = scores.within(colors.valid), steps
        self._colors = colors = replace(colors, valid=scores.coverage(colors.shape, colors.valid))
        self._setup, self._segments, self._threads, self._often = setup, segments, threads, often
        given_layers = None if segments is None else len(segments)
        self._facts = MeasuredFacts(colors, self._scores, steps, given_layers)
        home = self._device if stays else None
        self._canvas = Canvas(colors.shape, colors.valid, scores.ids, scores.classes, home)
        self._layout = Layout(colors, steps, segments)
        self._whole: Backend | None = None
        self._judged: JudgedCrf | None = None

    def solve(
        self, parameters: Parameters | None = None, out: np.ndarray | None = None
    ) -> Refinement:
        """Refine with the setup's parameters or others. (C, *shape) `out` gets the marginals."""
        setup = replace(self._setup, parameters=parameters or self._setup.parameters)
        plan = setup.plan(self._facts)
        if plan.judging:
            return self._judged_by(plan.judging).solve(plan, self._canvas, out)
        return self._infer(plan, out)

    def examples(self, truth: Integers) -> Iterator[tuple["Question", Integers]]:
        """Yield what the model asks its network, with the answers that these labels give."""
        plan = self._setup.plan(self._facts)
        if plan.judging:
            yield from self._judged_by(plan.judging).examples(plan, truth)

    @property
    def nbytes(self) -> int:
        """The memory that stays after `release`."""
        layouts = self._layout.nbytes + (self._judged.layout.nbytes if self._judged else 0)
        return layouts + getattr(self._scores.source.array, "nbytes", 0)

    def release(self) -> None:
        """Free what the backend has built, and keep the segments."""
        self._whole = None
        if self._judged:
            self._judged.release()

    def _judged_by(self, judging: Judging) -> "JudgedCrf":
        from spcrf.refining.judged import JudgedCrf  # It loads Numba.

        if self._judged is None or self._judged.judging != judging:
            inputs = self._colors, self._scores, self._steps, self._segments
            engine = self._engine, self._often, self._device
            self._judged = JudgedCrf(judging, *inputs, *engine, self._threads)
        return self._judged

    def _infer(self, plan: Plan, out: np.ndarray | None) -> Refinement:
        if self._layout.segment(plan, self._threads):
            self._whole = None
        canvas, tiles = self._canvas, self._layout.tiles(plan, self._scores, self._engine)
        labels = canvas.blank_labels()
        if out is not None:
            canvas.clear(out)
        is_small = len(canvas.ids) * labels.size <= _KEPT_MARGINALS
        keeps_marginals = out is None and (len(tiles) == 1 or is_small)
        kept: list[tuple[Tile, Solution]] = []

        def solve_tile(tile: Tile) -> None:
            solution = self._backend(tile.window).solve(plan)
            canvas.paste_labels(tile, solution.labels, labels)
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
        inputs = self._colors.values, self._scores.source.array
        repeat = Repeat(functools.partial(self._infer, plan), inputs, canvas, labels)
        return result(repeat.probabilities, [repeat.detach])

    def _backend(self, window: Window) -> Backend:
        make = functools.partial(self._engine, device=self._device)
        whole = self._scores, self._colors.shape
        if window != self._layout.box:
            return make(self._layout.crop(window), *whole, window)
        if self._whole is None:
            self._whole = make(self._layout.crop(window), *whole, window, self._often)
        return self._whole
