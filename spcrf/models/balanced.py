"""The superpixel CRF, with terms that keep thin and rare objects. See docs/models.md."""

from spcrf.models.dense import FINE, MEDIUM, dense_terms
from spcrf.models.model import Facts, Model, Values
from spcrf.models.plans import Kernel, Pairwise, Plan, Reweighing

_FULL_COLOR = 10  # Most everyday photographs are at least this colourful.
_USUAL_LEAD = 10.0  # A trained network's best label leads by about this, where it is surest.
_MAX_BOOST = 4.0
_DEFAULTS = {
    "smooth_sigma": 1.5,
    "smooth_weight": 8,
    "appearance_sigma": 70,
    "color_sigma": 2,
    "brightness_sigma": 12,
    "appearance_weight": 6,
    "segment_sigma": 20,
    "segment_ratio": 0.35,
    "balance_sigma": 16,
    "balance_weight": 6,
    "score_weight": 0.35,
    "support_weight": 1.5,
    "iterations": 7,
}


class Balanced(Model):
    def plan(self, parameters: Values, facts: Facts) -> Plan:
        return self._crf(parameters, facts, facts.from_network)

    def _crf(self, parameters: Values, facts: Facts, from_network: bool) -> Plan:
        p, before = dict(parameters), None
        layers = len(self.layers) if facts.given_layers is None else facts.given_layers
        p["segment_ratio"] *= 2 / max(layers, 1)  # Together, any number weigh as much as two.
        if not from_network:
            # With little evidence to hold them, it would scatter labels where they are rare.
            p["balance_weight"] = 0
        elif p["iterations"]:
            # Unrelated things often share a grey level, so there colour votes for the majority.
            p["appearance_weight"] *= (1 + min(facts.colorfulness / _FULL_COLOR, 1)) / 2
            boost = max(1.0, _USUAL_LEAD / max(facts.lead, _USUAL_LEAD / _MAX_BOOST))
            nearby = Kernel(p["appearance_sigma"])
            before = Reweighing(nearby, boost, p["score_weight"], p["support_weight"])
        balance = Pairwise(Kernel(p["balance_sigma"]), -p["balance_weight"])
        terms = [*dense_terms(p, layers), balance]
        return Plan(terms, int(p["iterations"]), self.layers, before=before)

    def check_layers(self, count: int) -> None:
        """Any number will do."""


BALANCED = Balanced("balanced", _DEFAULTS, (FINE, MEDIUM))
