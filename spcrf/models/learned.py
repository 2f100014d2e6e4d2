"""`balanced` at a scale that suits the scores, and a small network that judges its result."""

import math
from dataclasses import dataclass, replace
from typing import Self

from spcrf.judge.weights import JudgeWeights, as_judge_weights, shipped_weights
from spcrf.models.balanced import BALANCED, Balanced
from spcrf.models.model import Facts, Values
from spcrf.models.plans import HARD_LEAD, USUAL_LEAD, Judging, Plan

# The network was trained on photographs of about this size, with scores of at least this blur.
_USUAL_PIXELS, _USUAL_BLUR = 500 * 375, 8.0
_USUAL_THICKNESS = 24.0  # A hard mask shows no blur. It shrinks while its parts stay this thick.
_LEAST_SHRINKING = 1.5
_SHARP = 2.0  # Scores with less blur than this have already found their edges.
_SMOOTHING, _MOST_REACH = 1.5, 8.0


@dataclass(frozen=True, eq=False)
class Learned(Balanced):
    weights: JudgeWeights | None = None

    def plan(self, parameters: Values, facts: Facts) -> Plan:
        plan = super().plan(parameters, facts)
        if not plan.iterations:
            return plan
        before = plan.before and plan.before._replace(boost=1.0)  # The judging's gain does that.
        return replace(plan, before=before, judging=self._judging(facts))

    def with_weights(self, source: object) -> Self:
        return self if source is None else replace(self, weights=as_judge_weights(source))

    def _judging(self, facts: Facts) -> Judging:
        lead, blur, thickness, is_speckled = facts.survey
        weights = self.weights or shipped_weights()
        boldness = (HARD_LEAD if facts.is_hard else USUAL_LEAD) / lead
        # Conventional probabilities reach the CRF as they are, so that `confidence` counts.
        gains = (boldness, 1.0) if facts.from_network else (1.0, boldness)
        judging = Judging(weights, *gains, smoothing=_SMOOTHING if is_speckled else 0)

        is_volume = len(facts.shape) > 2
        is_sharp = blur < _SHARP and not (facts.is_hard or is_speckled)
        if (is_volume or is_sharp) and not weights.fine_tuned:
            return judging._replace(reach=min(max(blur, 1), _MOST_REACH))
        if is_volume or is_speckled or facts.are_scribbles:
            return judging
        room = max(blur / _USUAL_BLUR, thickness / _USUAL_THICKNESS if facts.is_hard else 0)
        scale = min(math.sqrt(math.prod(facts.shape) / _USUAL_PIXELS), room)
        return judging._replace(scale=scale if scale >= _LEAST_SHRINKING else 1.0)


LEARNED = Learned("learned", BALANCED.defaults, BALANCED.layers)
