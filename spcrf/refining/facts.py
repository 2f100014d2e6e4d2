"""The facts of a real input. Each is measured only if a model asks for it."""

import math

import numpy as np

from spcrf._shared.colors import Colors
from spcrf._shared.limits import PROBABILITY_FLOOR
from spcrf._shared.threads import cached_property
from spcrf.models.model import Facts, Survey
from spcrf.scores import Scores

_SAMPLE_PIXELS = 4096


class MeasuredFacts(Facts):
    def __init__(
        self,
        colors: Colors,
        scores: Scores,
        steps: tuple[float, ...] = (1.0, 1.0),
        given_layers: int | None = None,
    ) -> None:
        self._colors, self._scores, self._steps = colors, scores, steps
        self.ids, self.from_network = scores.ids, scores.from_network
        self.are_scribbles = scores.are_scribbles
        self.shape, self.given_layers = colors.shape, given_layers

    @cached_property
    def survey(self) -> Survey:
        from spcrf.judge.survey import survey  # It loads Numba.

        return survey(self._scores, self.shape, self._steps)

    @cached_property
    def colorfulness(self) -> int:
        return self._colors.colorfulness()

    @cached_property
    def lead(self) -> int:
        size = self._scores.shape[1:]
        step = math.ceil((math.prod(size) / _SAMPLE_PIXELS) ** (1 / len(size)))
        sample = self._scores[(slice(None), *(slice(0, side, step) for side in size))]
        second, best = np.sort(sample.reshape(len(sample), -1), axis=0)[-2:]
        if self._scores.kind != "logits":
            second, best = np.log(np.maximum([second, best], PROBABILITY_FLOOR))
        leads = (best - second)[best > second]  # Nodata pixels are ties.
        # Rounding lets a crop or another resolution of the same scores usually get the same lead.
        return round(float(np.percentile(leads, 99))) if leads.size else 0
