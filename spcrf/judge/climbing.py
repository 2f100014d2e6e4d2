"""From a verdict at one size to one at about twice that, near the edges that it moved."""

from typing import NamedTuple, Self

import numpy as np

from spcrf import engine
from spcrf._shared.arrays import Shape, Window
from spcrf._shared.colors import Colors
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import Bools, Device
from spcrf.judge.contest import Contest, contest_for, nearest_data
from spcrf.judge.judging import as_picture, judge, questions
from spcrf.judge.ranking import Ranking
from spcrf.judge.runtime import forward_with
from spcrf.judge.safeguards import SURE_LEAD, keep_objects
from spcrf.judge.scaling import largest_within, nearest
from spcrf.models.plans import Judging
from spcrf.refining.tiling import Tile, plan_tiles, tile_pixels
from spcrf.scores import Scores

_NEAR = 3  # In pixels of the smaller size.
_TILE_PIXELS, _CONTEXT = 550_000, 21
_LEAD = 2.5  # Of an enlarged verdict: a little less than a hard mask's, so that its edges can move.


class Verdict(NamedTuple):
    """A whole image's ranking, and where its best class is not the scores' own."""

    ranking: Ranking
    moved: Bools

    @classmethod
    def blank(cls, shape: Shape) -> Self:
        return cls(Ranking.blank(shape), np.zeros(shape, bool))

    def record(self, tile: Tile, ranking: Ranking, given: Ranking) -> None:
        core = ranking.crop(tile.core_in_window)
        self.ranking.crop(tile.core).paste(core)
        self.moved[tile.core] = core.first != given.first[tile.core_in_window]


def climb(
    below: Verdict,
    colors: Colors,
    scores: Scores,
    judging: Judging,
    threads: int,
    device: Device = None,
) -> Verdict:
    """Return the verdict at the size of `colors`.

    Away from what moved below, the scores stand, and with them any detail too fine to show there.
    """
    shape, verdict = colors.shape, Verdict.blank(colors.shape)
    near_moves = largest_within(below.moved, _NEAR)

    def climb_tile(tile: Tile) -> None:
        part = colors.crop(tile.window)
        sources = nearest_data(part.valid)
        contest = contest_for(scores, shape, tile.window, judging.gain).filled(sources)
        ranking = given = contest.times(judging.emphasis).ranking
        rows, columns = map(nearest, near_moves.shape, shape, tile.window)
        if (is_open := near_moves[rows].take(columns, axis=1)).any():
            enlarged, picture = enlarge(below.ranking, shape, tile.window), as_picture(part.values)
            asked = questions(picture if sources is None else picture[:, *sources], enlarged, None)
            # The network mends the last pixel of an edge. It has no say farther in.
            has_say = is_open & _near_an_edge(enlarged.ranking)
            ranking = judge(forward_with(judging.weights, device), asked, enlarged, has_say)
            ranking.paste(enlarged.ranking, where=~has_say)
            ranking.paste(given, where=~is_open)
            keep_objects(ranking, given, given.lead >= SURE_LEAD)
        verdict.record(tile, ranking, given)

    whole = tuple(slice(0, side) for side in shape)
    tiles = plan_tiles(
        whole, min(tile_pixels(2, len(scores.ids)), _TILE_PIXELS), [_CONTEXT] * len(shape)
    )
    in_threads(climb_tile, tiles, threads)
    return verdict


def enlarge(ranking: Ranking, shape: Shape, window: Window) -> Contest:
    """Return a window of a ranking at a larger size."""
    sizes = ranking.lead.shape
    spans = [nearest(*each)[[0, -1]] + [-1, 2] for each in zip(sizes, shape, window, strict=True)]
    under = tuple(slice(max(start, 0), stop) for start, stop in spans)
    part = ranking.crop(under)
    planes = np.flatnonzero(np.bincount(part.first.ravel()))
    shares = np.stack([part.probability(plane) for plane in planes])
    extent = tuple((-s.start, size - s.start) for s, size in zip(under, sizes, strict=True))
    return Contest.of(engine.Unary(shares, shape, window, extent=extent), planes, _LEAD)


def _near_an_edge(ranking: Ranking) -> Bools:
    labels, reach = ranking.first, 2 * _NEAR
    return largest_within(labels, reach) != ~largest_within(~labels, reach)
