"""The classes that contend for a tile, with their logits at its pixels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spcrf import engine
from spcrf._shared.arrays import Shape, Window
from spcrf._shared.threads import cached_property
from spcrf._shared.typing import Bools, Floats, Integers, Sliceable
from spcrf.judge.ranking import Ranking
from spcrf.judge.scaling import Thinned
from spcrf.scores import Scores

MOST_MARGIN = 16.0
_CONTENDING_ODDS = 0.5  # A class contends if it somewhere has these odds against the best.


@dataclass(frozen=True, eq=False)
class Contest:
    """(K, *shape) logits, whose best is 0 at each pixel, for these (K,) planes of the scores."""

    planes: Integers
    logits: Floats

    @classmethod
    def of(cls, unary: engine.Unary, planes: Integers, gain: float) -> Self:
        """Take the contenders from scores for these planes, once multiplied by `gain`."""
        kept = unary.best_odds.astype(float) ** gain >= _CONTENDING_ODDS
        logits = unary.planes(kept)
        logits *= np.float32(gain)
        return cls(planes[kept], logits)

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.logits, self.planes)

    def margin(self, index: int) -> Floats:
        """Return by how much one contender leads the best of the others, or trails it."""
        first, _, lead = self.ranking
        margin = np.where(first == self.planes[index], lead, self.logits[index])
        return margin.clip(-MOST_MARGIN, MOST_MARGIN, out=margin)

    def times(self, gain: float) -> "Contest":
        return self if gain == 1 else replace(self, logits=self.logits * np.float32(gain))

    def smoothed(self, sigma: float) -> "Contest":
        from scipy.ndimage import gaussian_filter  # It takes as long to load as an image to refine.

        logits = gaussian_filter(self.logits, sigma, axes=range(1, self.logits.ndim))
        return _among_contenders(self.planes, logits - logits.max(axis=0))

    def filled(self, sources: Integers | None) -> "Contest":
        """Give pixels without data the logits of their `nearest_data`."""
        if sources is None:
            return self
        return _among_contenders(self.planes, np.ascontiguousarray(self.logits[:, *sources]))


def contest_for(scores: Scores, shape: Shape, window: Window, gain: float) -> Contest:
    """Read the logits, times `gain`, for a window of the image as it is at this size."""
    values: Sliceable = scores
    extent = np.array(scores.extent)
    cells_per_pixel = min(abs(np.diff(extent)[:, 0]) / shape)
    if len(shape) == 2 and cells_per_pixel > 2:
        size = np.array(scores.shape[1:])
        thinner = np.ceil(size / cells_per_pixel).astype(int)
        values = Thinned(scores, (scores.shape[0], *thinner.tolist()))
        extent = extent * (thinner / size)[:, None]
    unary = engine.Unary(values, shape, window, scores.kind != "logits", tuple(map(tuple, extent)))
    return Contest.of(unary, np.arange(unary.classes), gain)


def nearest_data(valid: Bools | None) -> Integers | None:
    """Return the (axes, *shape) place of each pixel's nearest one with data, if any lacks it."""
    if valid is None or not valid.any():
        return None
    from scipy.ndimage import distance_transform_edt

    return distance_transform_edt(~valid, return_distances=False, return_indices=True)


def _among_contenders(planes: Integers, logits: Floats) -> Contest:
    kept = logits.reshape(len(planes), -1).max(axis=1) >= np.log(_CONTENDING_ODDS)
    return Contest(planes[kept], logits[kept])
