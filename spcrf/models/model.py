"""What every model is, and what it may know of its input."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from spcrf._shared.arrays import Shape
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Integers
from spcrf.models.plans import Layer, Plan

Values = Mapping[str, float]


class Survey(NamedTuple):
    """What the scores are like.

    Attributes
    ----------
    lead : float
        The logits by which the best class leads, where they are surest.
    blur : float
        The pixels from an edge in which the lead rises to a quarter of that; 0 if no edge was seen.
    thickness : float
        The pixels from one edge to the next, across the thinner parts.
    is_hard : bool
        Whether they are a label map, or as abrupt as one.
    grain : float
        The pixels in a cell, if noise makes the best class change from cell to cell; otherwise 0.
    """

    lead: float = 10.0
    blur: float = 8.0
    thickness: float = 30.0
    is_hard: bool = False
    grain: float = 0.0


class Facts:
    """What a plan may depend on. These values stand for an input that has not been seen yet.

    Attributes
    ----------
    given_layers : int or None
        How many layers of segments the caller brings, if any.
    ids : (K,) integers or None
        The class of each plane of the scores; None for all classes.
    from_network : bool
        False for label maps and activation maps, whose probabilities are only a convention.
    are_scribbles : bool
        Whether the scores are a label map with unlabelled pixels.
    shape : tuple of int
        The image's size.
    """

    given_layers: int | None = None
    ids: Integers | None = None
    from_network: bool = True
    are_scribbles: bool = False
    shape: Shape = (375, 500)

    @property
    def survey(self) -> Survey:
        return Survey()

    @property
    def colorfulness(self) -> int:
        """How much a band varies apart from brightness, in colour units."""
        return 10

    @property
    def lead(self) -> int:
        """By how many logits the best label leads, where the scores are surest."""
        return 10


@dataclass(frozen=True, eq=False)
class Model(abc.ABC):
    """A name, a default for each of its parameters, and its usual superpixel layers.

    Every model has `iterations`, and with 0 it keeps the scores' own labels.
    """

    name: str
    defaults: Values
    layers: tuple[Layer, ...] = ()

    @abc.abstractmethod
    def plan(self, parameters: Values, facts: Facts) -> Plan:
        """Say which CRF to solve, given a checked value for each parameter."""

    def with_weights(self, source: object) -> Self:
        """Return the model ready to plan, with what `weights=` holds. That may be None."""
        if source is not None:
            raise InputError(
                f"the model {self.name} takes no `weights=`; they are for learned and crf-rnn"
            )
        return self

    def check_layers(self, count: int) -> None:
        """Refuse a number of given layers that the model cannot use."""
        if count != len(self.layers):
            raise InputError(
                f"the model {self.name} takes {len(self.layers)} layers of segments, not {count}; "
                "leave `segments=` out to have them computed"
            )

    @property
    def trained_parameters(self) -> Values:
        """The parameters that its weights were saved with, which replace the defaults."""
        return {}

    def check_classes(self, classes: int) -> None:  # noqa: B027
        """Refuse a number of classes that the weights do not suit."""
