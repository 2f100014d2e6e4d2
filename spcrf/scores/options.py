"""What a caller can say about scores, where the arrays alone leave it open."""

from dataclasses import dataclass
from typing import NamedTuple

from spcrf._shared.arrays import Extent
from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError
from spcrf._shared.limits import MAX_CLASSES
from spcrf._shared.typing import Sliceable

KINDS = ("probabilities", "logits", "sigmoids", "labels")
CLASS_AXES = ("first", "last")
FITS = ("stretch", "crop", "letterbox")

_NUMBERS = (
    ("confidence", float, 0.01, 1),
    ("unknown", int, -(2**31), 2**32),
    ("class_count", int, 1, MAX_CLASSES),
    ("background", float, 0, 1),
    ("background_power", float, 0.01, 1000),
)


class Decision(NamedTuple):
    """What one item clearly shows, or most of a batch do, and so how to read those in doubt."""

    kind: str | None = None
    class_axis: str | None = None
    channels: int | None = None  # of a network's scores
    scale: tuple[str, float] | None = None  # one channel's type, and its value for certainty
    is_independent: bool | None = None  # whether no channel is for the background
    is_multiclass: bool | None = None  # whether label maps hold ids past 1
    placement: str | None = None  # a name from `Placements`, or `UNDECIDED`
    is_any_aspect: bool = False  # whether that holds for scores of another aspect too
    classes: int | None = None  # for label maps and activation maps, which lack some
    summary: str = ""  # in words


class Declared(NamedTuple):
    """What the scores' file says about them."""

    nodata: float | None = None
    valid: Sliceable | None = None  # a mask band: zero where there is no data
    extent: Extent | None = None  # by its place in the world, and the image's
    regions: tuple[int, ...] = ()  # each channel's class, where none is for the background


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

    @property
    def describes_maps(self) -> bool:
        return self.background is not None or self.background_power is not None
