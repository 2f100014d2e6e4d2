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
_LEAST_THICKNESS = 24.0  # A hard mask shows no blur. It shrinks while its parts stay this thick.
# Thinner things, such as poles, never reach the lead of thick ones. Their logits are made bolder.
_USUAL_THICKNESS, _MOST_CAUTION = 17.5, 1.35
_LEAST_SHRINKING = 1.5
_SHARP, _THIN = 2.0, 8.0  # Scores with less blur, of thinner things, see more than the judge does.
_LABEL_LEAD = 1.2  # About that of a label map at the usual confidence.
_LEAST_SMOOTHING, _SMOOTHING_CELLS = 1.5, 0.55
_MOST_REACH = 8.0


@dataclass(frozen=True, eq=False)
class Learned(Balanced):
    weights: JudgeWeights | None = None

    def plan(self, parameters: Values, facts: Facts) -> Plan:
        if not parameters["iterations"]:
            return super().plan(parameters, facts)
        plan = self._crf(parameters, facts, facts.from_network and not facts.survey.is_hard)
        before = plan.before and plan.before._replace(boost=1.0)  # The judging's gain does that.
        return replace(plan, before=before, judging=self._judging(facts))

    def with_weights(self, source: object) -> Self:
        return self if source is None else replace(self, weights=as_judge_weights(source))

    def _judging(self, facts: Facts) -> Judging:
        lead, blur, thickness, is_hard, grain = facts.survey
        weights = self.weights or shipped_weights()
        scale = _scale(facts)
        caution = min(max(_USUAL_THICKNESS * scale / max(thickness, 1), 1), _MOST_CAUTION)
        boldness = (HARD_LEAD if is_hard else USUAL_LEAD * caution) / lead
        # Conventional probabilities reach the CRF as they are, so that `confidence` counts.
        gain = (_LABEL_LEAD / lead if is_hard else boldness) if facts.from_network else 1.0
        smoothing = max(_LEAST_SMOOTHING, _SMOOTHING_CELLS * grain / scale) if grain else 0
        judging = Judging(weights, gain, boldness / gain, smoothing, scale)

        is_fine = blur < _SHARP and thickness < _THIN and not (is_hard or grain)
        if (len(facts.shape) > 2 or is_fine) and not weights.fine_tuned:
            return judging._replace(reach=min(max(blur, 1), _MOST_REACH))
        return judging


def _scale(facts: Facts) -> float:
    """Return how many times smaller the image is made for the CRF."""
    _, blur, thickness, is_hard, grain = facts.survey
    if len(facts.shape) > 2 or 0 < grain < _SHARP or facts.are_scribbles:
        return 1.0
    room = max(blur / _USUAL_BLUR, thickness / _LEAST_THICKNESS if is_hard else 0)
    scale = min(math.sqrt(math.prod(facts.shape) / _USUAL_PIXELS), room)
    return scale if scale >= _LEAST_SHRINKING else 1.0


LEARNED = Learned("learned", BALANCED.defaults, BALANCED.layers)
