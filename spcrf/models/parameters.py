"""The one table of parameters. A name means the same in every model that has it."""

from dataclasses import dataclass
from typing import Literal

from spcrf._shared.checks import as_number


@dataclass(frozen=True)
class Parameter:
    """A number with one name as Python keyword, TOML key and (with dashes) option.

    The rest is for the tuner, which moves all weights together too, leaves widths to the last,
    and tries every combination of the `grid` values.
    """

    name: str
    type: type
    minimum: float
    maximum: float
    help: str
    role: Literal["width", "weight"] | None = None
    grid: tuple[float, ...] = ()

    def check(self, value: object) -> float:
        """Return the value as this parameter's type, or refuse it."""
        return as_number(value, self.name, self.type, self.minimum, self.maximum)


def _width(name: str, help: str, grid: tuple[float, ...] = ()) -> Parameter:
    return Parameter(name, float, 0.01, 100_000, help, "width", grid)


def _weight(name: str, help: str, minimum: float = 0, maximum: float = 1000) -> Parameter:
    return Parameter(name, float, minimum, maximum, help, "weight")


_SEGMENT_RATIO = "The pull within superpixels, as a share of that between like colours."
_TRUNCATION = "Share of a segment that may disagree before the cost stops growing."

PARAMETERS = {
    parameter.name: parameter
    for parameter in (
        _width("smooth_sigma", "How far neighbours pull on each other, in pixels."),
        _weight("smooth_weight", "How hard neighbours pull, which removes specks."),
        _width("appearance_sigma", "How far like colours pull on each other, in pixels."),
        _width("color_sigma", "How far apart two colours may be and still attract, of 255."),
        _width("brightness_sigma", "The same for colours that differ only in brightness."),
        _weight("appearance_weight", "How hard like colours pull, which finds the edges."),
        # These two grids are the superpixel paper's search.
        _width("segment_sigma", "How far like superpixels pull, in pixels.", (10, 30, 60, 120)),
        Parameter("segment_ratio", float, 0, 1000, _SEGMENT_RATIO, grid=(0.25, 0.5, 1.0)),
        _width("balance_sigma", "Over how many pixels a class keeps its share."),
        _weight("balance_weight", "How firmly it keeps that share, which saves thin objects."),
        _weight("score_weight", "Trust in the scores where they are unsure.", 0.01, 1),
        _weight("support_weight", "Reward for a label that is confident somewhere nearby."),
        _weight("clique_weight", "Cost of each pixel that disagrees with the rest of its segment."),
        Parameter("clique_truncation", float, 0, 0.5, _TRUNCATION),
        _weight("clique_unary_weight", "Strength of a segment's mean score on its pixels."),
        Parameter(
            "iterations", int, 0, 1000, "Rounds of refinement; 0 keeps the network's labels."
        ),
    )
}
