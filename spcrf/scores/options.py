"""What a caller can say about scores, where the arrays alone leave it open."""

from dataclasses import dataclass
from typing import NamedTuple

from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError
from spcrf._shared.limits import MAX_CLASSES

KINDS = ("probabilities", "logits", "sigmoids", "labels")
CLASS_AXES = ("first", "last")
FITS = ("stretch", "crop")

_NUMBERS = (
    ("confidence", float, 0.01, 1),
    ("unknown", int, -(2**31), 2**32),
    ("class_count", int, 1, MAX_CLASSES),
    ("background", float, 0, 1),
    ("background_power", float, 0.01, 1000),
)


class Decision(NamedTuple):
    """How a batch's clear items read, and so how to read those that leave it open."""

    kind: str | None = None
    class_axis: str | None = None
    summary: str = ""  # in words


@dataclass(frozen=True)
class ScoreOptions:
    """The keywords of `spcrf.refine` that describe its scores. None leaves one to be worked out."""

    scores_are: str | None = None
    class_axis: str | int | None = None
    fit: str | None = None
    confidence: float | None = None
    unknown: int | None = None
    class_count: int | None = None
    background: float | None = None
    background_power: float | None = None

    def __post_init__(self) -> None:
        for name, choices in (
            ("scores_are", KINDS),
            ("class_axis", (*CLASS_AXES, 0, -1)),
            ("fit", FITS),
        ):
            if (value := getattr(self, name)) not in (None, *choices):
                listed = ", ".join(map(str, choices))
                raise InputError(f"`{name}=` must be one of {listed}, not {value!r}")
        for name, kind, low, high in _NUMBERS:
            if (value := getattr(self, name)) is not None:
                as_number(value, f"`{name}=`", kind, low, high)
        if self.background is not None and self.background_power is not None:
            raise InputError("give `background=` or `background_power=`, not both")
        if self.describes_labels and self.scores_are not in (None, "labels"):
            raise InputError(f"`confidence=` and `unknown=` are for labels, not {self.scores_are}")

    @property
    def describes_labels(self) -> bool:
        return self.confidence is not None or self.unknown is not None
