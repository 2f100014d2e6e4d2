"""Asking the network about each class, only where that class is in doubt."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from spcrf._shared.threads import side_by_side
from spcrf._shared.typing import Bools, Bytes, Floats
from spcrf.judge.contest import Contest
from spcrf.judge.patches import SIDE_MULTIPLE, patches
from spcrf.judge.ranking import Ranking
from spcrf.judge.runtime import Forward

_SURE = 3.9  # A margin beyond this stays, unless it is within two cells of one that is not.


class Question(NamedTuple):
    """The network's inputs for one contender on one flat picture, which may be a volume's slice."""

    place: tuple[int | slice, ...]  # In the (K, *shape) logits.
    picture: np.ndarray  # In colour units, of any type.
    margin: Floats
    vote: Floats


def as_picture(colors: Bytes) -> np.ndarray:
    """Return (*shape, B) colours as (3, *shape): the means of three equal runs of their bands."""
    bands = colors.shape[-1]
    if bands == 3:
        return np.moveaxis(colors, -1, 0)  # Only its patches are converted.
    shares = np.eye(bands, dtype=np.float32).repeat(3, axis=1).reshape(bands, 3, bands).mean(axis=2)
    return np.tensordot(shares.T, colors, (1, -1))


def questions(
    picture: np.ndarray, contest: Contest, probabilities: Floats | None, slice_axis: int = 0
) -> Iterator[Question]:
    """Yield what to ask of the network. Without the CRF's `probabilities`, its vote is zero."""
    slices: list[tuple[int | slice, ...]] = [()]
    if picture.ndim == 4:
        slices = [(*[slice(None)] * slice_axis, n) for n in range(picture.shape[1 + slice_axis])]
    count = len(contest.planes)
    for index in range(count == 2, count):  # Of two classes, one's gain is the other's loss.
        margin = contest.margin(index)
        vote = np.zeros_like(margin) if probabilities is None else 2 * probabilities[index] - 1
        for part in slices:
            yield Question((index, *part), picture[:, *part], margin[part], vote[part])


def judge(
    forward: Forward,
    asked: Iterator[Question],
    contest: Contest,
    within: Bools | None = None,
    only_leaders: bool = False,
) -> Ranking:
    """Rank the contenders by the network's margins. It may skip what is not `within`.

    With `only_leaders`, one of three or more is judged only near where it leads, by the scores or
    the CRF. The shipped network all but never lifts it elsewhere.
    """
    if len(contest.planes) == 1:
        return Ranking.of(contest.logits, contest.planes)
    margins = np.empty_like(contest.logits)

    def answer(question: Question) -> None:
        out = margins[question.place]
        out[:] = question.margin
        must_lead = only_leaders and len(margins) > 2
        may_win = (out > 0) | (question.vote > 0) if must_lead else out > -_SURE
        for patch in patches(may_win, out < _SURE, within):
            rows, columns = patch.window
            planes = (_padded(each[..., rows, columns]) for each in question[1:])
            out[patch.core] = forward(*planes)[patch.core_in_window]

    side_by_side(answer, list(asked))
    if len(margins) == 2:
        margins[0] = -margins[1]
    margins /= 2  # The difference of two margins counts each of their logits twice.
    return Ranking.of(margins, contest.planes)


def _padded(planes: np.ndarray) -> Floats:
    widths = [(0, -side % SIDE_MULTIPLE) for side in planes.shape[-2:]]
    if np.any(widths):
        planes = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + widths, mode="edge")
    return np.ascontiguousarray(planes, np.float32)
