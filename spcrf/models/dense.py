"""DenseCRF (Kraehenbuehl and Koltun, 2011), and the models that add superpixels to it."""

from spcrf.models.model import Facts, Model, Values
from spcrf.models.plans import Kernel, Layer, Pairwise, Plan, Potts

FINE, MEDIUM, COARSE = (
    Layer("meanshift", {"spatial_radius": 7, "color_radius": radius, "min_size": 20})
    for radius in (6.5, 9.5, 15)
)
SEGMENT_DEFAULTS = {"segment_sigma": 30, "segment_ratio": 0.5}
_DENSE = {
    "smooth_sigma": 1,
    "smooth_weight": 3,
    "appearance_sigma": 67,
    "color_sigma": 3,
    "appearance_weight": 4,
    "iterations": 10,
}
_CLIQUES = {"clique_weight": 3, "clique_truncation": 0.1, "clique_unary_weight": 0}


def dense_terms(
    p: Values, segment_layers: int = 0, appearance_layer: int | None = None
) -> list[Pairwise]:
    """Return the smoothness term, the appearance term, and an SP-Pairwise term for each layer."""
    color_sigma, weight = p["color_sigma"], p["appearance_weight"]
    appearance = Kernel(
        p["appearance_sigma"], color_sigma, appearance_layer, p.get("brightness_sigma")
    )
    terms = [Pairwise(Kernel(p["smooth_sigma"]), p["smooth_weight"]), Pairwise(appearance, weight)]
    return terms + [
        Pairwise(Kernel(p["segment_sigma"], color_sigma, layer), p["segment_ratio"] * weight)
        for layer in range(segment_layers)
    ]


class Dense(Model):
    """Smoothness and appearance, and a superpixel term for each layer."""

    def plan(self, p: Values, facts: Facts) -> Plan:
        return Plan(dense_terms(p, len(self.layers)), int(p["iterations"]), self.layers)


class SegmentFiltered(Model):
    """Smoothness, and appearance on the segment-filtered image."""

    def plan(self, p: Values, facts: Facts) -> Plan:
        return Plan(dense_terms(p, appearance_layer=0), int(p["iterations"]), self.layers)


class DensePotts(Model):
    """Smoothness and appearance, and cliques on each layer."""

    def plan(self, p: Values, facts: Facts) -> Plan:
        costs = p["clique_weight"], p["clique_truncation"], p["clique_unary_weight"]
        cliques = [Potts(layer, *costs) for layer in range(len(self.layers))]
        return Plan(dense_terms(p), int(p["iterations"]), self.layers, cliques)


MODELS = (
    Dense("densecrf", _DENSE),
    SegmentFiltered("sp-crf", _DENSE, (FINE,)),
    Dense("dense-ho", _DENSE | SEGMENT_DEFAULTS, (FINE,)),
    Dense("dense-ho2", _DENSE | SEGMENT_DEFAULTS, (FINE, MEDIUM)),
    DensePotts("dense-potts", _DENSE | _CLIQUES, (FINE,)),
    DensePotts("dense-potts3", _DENSE | _CLIQUES | {"clique_weight": 1}, (FINE, MEDIUM, COARSE)),
)
