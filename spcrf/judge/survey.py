"""How bold, blurred and noisy a whole image's scores are, from some lines across them."""

import math
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import Shape
from spcrf._shared.limits import PROBABILITY_FLOOR
from spcrf._shared.typing import Doubles, Floats, Integers
from spcrf.judge.ranking import Ranking
from spcrf.models.model import Survey
from spcrf.scores import Scores

_LINES = 64  # Along each axis.
_RISE = 0.25  # The blur is the distance in which the lead rises by this share of its full size.
_ABRUPT = 1.25  # In leads, from one cell to the next. A label map's edges jump by 2.
# Noise breaks the labels into short runs, and also shakes the lead where they hold.
_SHORT_RUN, _SHORT_SHARE = 2, 0.12
_FINE_CELL, _FINE_SHAKE, _COARSE_SHAKE = 2, 0.03, 0.16  # Coarse cells differ more without noise.


class _Lines(NamedTuple):
    """What was seen along one axis, in pixels and logits. Each part is a flat array."""

    leads: Floats
    planes: Integers  # Whose those leads are.
    bends: Floats  # Their second differences.
    jumps: Floats  # Across each edge, from cell to cell.
    slopes: Doubles  # The same for each pixel.
    runs: Doubles  # From each edge to the next.
    are_short: Floats  # Whether a run and the next both are.


def survey(scores: Scores, shape: Shape, steps: tuple[float, ...]) -> Survey:
    """Measure the scores of an image of this shape. Lengths count pixels of its finest axis."""
    cells = np.multiply(shape, steps) / [abs(stop - start) for start, stop in scores.extent]
    by_axis = [_along(scores, axis, cell) for axis, cell in enumerate(cells)]
    seen = _Lines(*map(np.concatenate, zip(*by_axis, strict=True)))
    lead = _label_lead(scores) if scores.labels else _usual_lead(seen)
    if not len(seen.slopes):
        return Survey(lead, blur=0, thickness=0, is_hard=bool(scores.labels))
    is_hard = bool(scores.labels or np.percentile(seen.jumps, 25) > _ABRUPT * lead)
    blur = cells.min() if is_hard else _RISE * lead / np.median(seen.slopes)
    is_broken = seen.are_short.sum() > _SHORT_SHARE * len(seen.runs)
    shake = _FINE_SHAKE if cells.min() < _FINE_CELL else _COARSE_SHAKE
    grain = cells.min() if is_broken and _middle(seen.bends) > shake * lead else 0
    thickness = np.percentile(seen.runs, 25) if len(seen.runs) else math.inf
    return Survey(lead, float(blur), float(thickness), is_hard, float(grain))


def _along(scores: Scores, axis: int, cell: float) -> _Lines:
    size = scores.shape[1:]
    per_axis = _LINES ** (1 / (len(size) - 1))
    window = [slice(step // 2, None, step) for step in (math.ceil(n / per_axis) for n in size)]
    window[axis] = slice(None)
    logits = np.moveaxis(scores[:, *window], axis + 1, -1)
    logits = logits.reshape(scores.shape[0], -1, size[axis])
    if scores.kind != "logits":
        logits = np.log(np.maximum(logits, np.float32(PROBABILITY_FLOOR)))
    first, _, lead = Ranking.of(logits)

    has_data = (lead > 0) & np.isfinite(lead)  # Pixels without data are ties.
    line, at = np.nonzero((first[:, 1:] != first[:, :-1]) & has_data[:, 1:] & has_data[:, :-1])
    old, new = first[line, at], first[line, at + 1]
    before, after = (logits[new, line, at + n] - logits[old, line, at + n] for n in (0, 1))
    runs = np.diff(at)[np.diff(line) == 0]
    are_short = (runs[1:] <= _SHORT_RUN) & (runs[:-1] <= _SHORT_RUN)
    bends = np.abs(np.diff(np.where(has_data, lead, 0), 2)[has_data[:, 1:-1]])
    jumps = after - before
    return _Lines(
        lead[has_data], first[has_data], bends, jumps, jumps / cell, runs * cell, are_short
    )


def _usual_lead(seen: _Lines) -> float:
    if not len(seen.leads):
        return 1.0
    peaks = np.zeros(seen.planes.max() + 1, np.float32)
    np.maximum.at(peaks, seen.planes, seen.leads)
    # A background that is filled with a huge logit must not make its objects look unsure.
    runner_up = np.sort(peaks[peaks > 0])[-2:][0]
    return float(min(np.percentile(seen.leads, 99), runner_up / _RISE))


def _label_lead(scores: Scores) -> float:
    assert scores.labels
    others = (1 - scores.labels.confidence) / max(len(scores.ids) - 1, 1)
    return abs(math.log(scores.labels.confidence / max(others, PROBABILITY_FLOOR))) or 1.0


def _middle(values: Floats) -> float:
    return float(np.median(values)) if len(values) else 0.0
