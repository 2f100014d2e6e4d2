"""A plan with a judge: the CRF at a working size, a verdict on it, and the climb to full size."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import Window, release_pages, row_slabs
from spcrf._shared.colors import Colors
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import Bools, Device, Floats, ImageLike, Integers
from spcrf.backends.backend import Backend
from spcrf.backends.scene import Scene
from spcrf.engine.memory import release_spare
from spcrf.judge import scaling
from spcrf.judge.clear_edges import onto_clear_edges
from spcrf.judge.climbing import Verdict, climb
from spcrf.judge.contest import Contest, contest_for, nearest_data
from spcrf.judge.judging import Question, as_picture, judge, questions
from spcrf.judge.ranking import Ranking
from spcrf.judge.runtime import forward_with
from spcrf.judge.safeguards import SURE_LEAD, drop_islands, finds_fault, keep_objects
from spcrf.models.plans import HARD_LEAD, Judging, Plan
from spcrf.refining.layers import make_layers
from spcrf.refining.layout import Layout
from spcrf.refining.result import Canvas, Refinement
from spcrf.refining.tiling import Tile
from spcrf.scores import Scores

_CLEAR_REACH = 4  # In pixels, from the network's edge.
_JUDGE_MARGIN = 48


class _Prepared(NamedTuple):
    """A tile before its CRF. It needs no backend if one class has no rival."""

    scene: Scene
    contest: Contest
    sources: Integers | None  # The nearest pixels with data.
    backend: Backend | None


class _Heard(NamedTuple):
    """A tile after its CRF: the contest as the judge sees it, and the CRF's probabilities."""

    contest: Contest
    sure: Bools
    probabilities: Floats
    questions: Iterator[Question]

    def crf_ranking(self) -> Ranking:
        return Ranking.of(self.probabilities, self.contest.planes, are_chances=True)


class JudgedCrf:
    def __init__(
        self,
        judging: Judging,
        colors: Colors,
        scores: Scores,
        steps: tuple[float, ...],
        segments: Sequence[ImageLike] | None,
        engine: type[Backend],
        often: bool,
        device: Device,
        threads: int,
    ) -> None:
        self.judging, self._colors, self._scores = judging, colors, scores
        self._engine, self._often, self._device, self._threads = engine, often, device, threads
        self._backend = functools.partial(engine, often=often, device=device)
        self._shape, *self._larger_shapes = scaling.pyramid(colors.shape, judging.scale)
        if segments is not None and self._larger_shapes:
            layers = make_layers((), segments, colors, steps)
            segments = [scaling.resample(layer, self._shape) for layer in layers]
        self.layout = Layout(scaling.shrink(colors, self._shape), steps, segments)
        self._whole: _Prepared | None = None

    def solve(self, plan: Plan, canvas: Canvas, out: np.ndarray | None) -> Refinement:
        verdict = Verdict.blank(self._shape)
        tiles = self._tiles(plan)
        in_threads(lambda tile: self._judge(plan, tile, verdict), tiles, self._threads)
        if self._larger_shapes and not self._often:  # The climb has a use for the CRF's memory.
            self.release()
            release_spare()
        for shape in self._larger_shapes:
            colors = scaling.shrink(self._colors, shape)
            verdict = climb(
                verdict, colors, self._scores, self.judging, self._threads, self._device
            )
        return _as_result(verdict.ranking, canvas, out)

    def examples(self, plan: Plan, truth: Integers) -> Iterator[tuple[Question, Integers]]:
        """Yield what the network is asked, each with the truth: 1 for the class, 0, or -1."""
        truth = scaling.resample(truth, self._shape)
        for tile in self._tiles(plan):
            if (prepared := self._prepare(tile.window)).backend:
                heard = self._hear(plan, prepared)
                known = truth[tile.window]
                if (valid := prepared.scene.colors.valid) is not None:
                    known = np.where(valid, known, -1)
                for question in heard.questions:
                    index, *part = question.place
                    label, there = self._scores.ids[heard.contest.planes[index]], known[*part, ...]
                    yield question, np.where(there < 0, -1, there == label)

    def release(self) -> None:
        self._whole = None

    def _tiles(self, plan: Plan) -> list[Tile]:
        if self.layout.segment(plan, self._threads):
            self.release()
        return self.layout.tiles(plan, self._scores, self._engine)

    def _prepare(self, window: Window) -> _Prepared:
        if self._whole:
            return self._whole
        scene = self.layout.crop(window)
        sources = nearest_data(scene.colors.valid)
        contest = contest_for(self._scores, self._shape, window, self.judging.gain).filled(sources)
        if self.judging.smoothing:
            contest = contest.smoothed(self.judging.smoothing)
        backend, shape = None, scene.colors.shape
        if len(contest.planes) > 1:
            scores = Scores.of_logits(contest.logits)
            backend = self._backend(scene, scores, shape, tuple(slice(0, side) for side in shape))
        prepared = _Prepared(scene, contest, sources, backend)
        if window == self.layout.box:
            self._whole = prepared
        return prepared

    def _hear(self, plan: Plan, prepared: _Prepared, part: Window = ()) -> _Heard:
        """Run a tile's CRF, and keep a part of it or all."""
        scene, contest, sources, backend = prepared
        assert backend
        probabilities, colors = backend.solve(plan).probabilities, scene.colors.values
        if sources is not None:
            probabilities, colors = probabilities[:, *sources], colors[*sources]
        probabilities, colors = probabilities[:, *part], colors[part]
        contest = Contest(contest.planes, contest.logits[:, *part]).times(self.judging.emphasis)
        sure = contest.ranking.lead >= SURE_LEAD
        if self._scores.are_scribbles:  # The CRF fills the gaps, which makes an ordinary mask.
            filling = np.where(probabilities == probabilities.max(axis=0), 0, -HARD_LEAD)
            contest = Contest(contest.planes, np.where(sure, contest.logits, filling.astype("f")))

        def asked() -> Iterator[Question]:  # The rule of clear edges needs no picture.
            slice_axis = int(np.argmax(scene.steps))
            yield from questions(as_picture(colors), contest, probabilities, slice_axis)

        return _Heard(contest, sure, probabilities, asked())

    def _judge(self, plan: Plan, tile: Tile, verdict: Verdict) -> None:
        prepared = self._prepare(tile.window)
        if not prepared.backend:
            verdict.record(tile, prepared.contest.ranking, prepared.contest.ranking)
            return
        narrow = tile.with_margin(_JUDGE_MARGIN)  # The judge needs less than the CRF does.
        part = Tile(tile.window, narrow.window).core_in_window
        heard, scene = self._hear(plan, prepared, part), prepared.scene.crop(part, None)
        verdict.record(narrow, self._decide(scene, heard), heard.contest.ranking)

    def _decide(self, scene: Scene, heard: _Heard) -> Ranking:
        given, weights = heard.contest.ranking, self.judging.weights
        if self.judging.reach is not None:
            ranking = heard.crf_ranking()
            clear = onto_clear_edges(scene, given.first, ranking.first, self.judging.reach)
            ranking.paste(given, where=~clear)
            keep_objects(ranking, given, heard.sure)
            return ranking

        forward, only_leaders = forward_with(weights, self._device), not weights.fine_tuned
        ranking = judge(forward, heard.questions, heard.contest, only_leaders=only_leaders)
        if weights.fine_tuned:
            keep_objects(ranking, given, heard.sure)
            return ranking

        drop_islands(ranking, given, heard.sure)
        crf = heard.crf_ranking()  # A clear edge overrules the network's caution.
        ranking.paste(crf, where=onto_clear_edges(scene, ranking.first, crf.first, _CLEAR_REACH))
        keep_objects(ranking, given, heard.sure)
        return ranking if finds_fault(ranking.first, given.first) else given


def _as_result(ranking: Ranking, canvas: Canvas, out: np.ndarray | None) -> Refinement:
    labels = canvas.blank_labels()
    valid = np.broadcast_to(True, canvas.shape) if canvas.valid is None else canvas.valid
    for rows in row_slabs(labels):
        np.copyto(
            labels[rows], canvas.ids.astype(labels.dtype)[ranking.first[rows]], where=valid[rows]
        )

    def fill(probabilities: np.ndarray) -> np.ndarray:
        for rows in row_slabs(labels):
            part = ranking.crop((rows,))
            for plane in np.flatnonzero(np.bincount(np.ravel([part.first, part.second]))):
                probabilities[canvas.ids[plane], rows] = part.probability(plane) * valid[rows]
            release_pages(probabilities)
        return probabilities

    result = functools.partial(Refinement, labels, canvas.valid, canvas.classes)
    if out is None:
        return result(lambda: fill(canvas.blank_probabilities()))
    canvas.clear(out, always=True)
    fill(out)
    return result(lambda: out)
