"""Where scores lie on their image: what the sizes allow, and which of that the edges bear out."""

import enum
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import Extent, Shape, size_text
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import Bytes, Sliceable
from spcrf.scores import edges
from spcrf.scores.options import FITS

UNDECIDED = "undecided"
_NAMES = (
    *FITS,
    *(f"{fit} by {how}" for fit in FITS[1:] for how in ("stride", "twice the stride")),
    *("place", "part", "part in the middle"),
)
_NEAR_ASPECT = 1.15
_STRIDES = (1, 2, 4, 8, 16, 32)
_MULTIPLES = (8, 14, 16, 32, 64, 128)  # that networks want their input's sides to be
_NEAR_SIZE = 1.3
_SAME_PIXELS = 2  # Placements within this, or within one cell, are one.
_SLIGHT, _WIDE, _WIDE_CELLS = 0.01, 0.04, 2.5  # padding, as a share of the side and in cells
# Leads, as `edges.lead` gives them.
_OVERTURNS, _CLEAR, _LEANS = 4.0, 3.0, 2.5


class Match(enum.IntEnum):
    NONE = 0
    ASPECT = 1
    STRIDE = 2  # One factor explains every side, to within a cell.


def match(size: Shape, image: Shape) -> Match:
    """Tell how well scores of this size have the image's proportions."""
    cells, sides = np.array(size), np.array(image)
    scales = cells / sides
    if size == image[::-1] != image or scales.max() > _NEAR_ASPECT * scales.min():
        return Match.NONE
    if max((cells - 1) / sides) < min((cells + 1) / sides):
        return Match.STRIDE
    # Pipelines for volumes crop them to the body, and that must not pass for resizing.
    return Match.ASPECT if len(image) == 2 else Match.NONE


@dataclass(frozen=True)
class Placements:
    """The extents that an image may have in its scores, the likeliest of each family first.

    A name's first word is its family: one of `FITS`, "place" for georeferencing, or "part" for a
    network that saw only some of the image. The very first holds if it `is_presumed` and the
    edges do not overturn it. `is_far` marks scores of another aspect.
    """

    size: Shape
    image: Shape
    extents: Mapping[str, Extent]
    is_presumed: bool = True
    is_far: bool = False

    @property
    def first(self) -> str:
        return next(iter(self.extents))

    @property
    def is_open(self) -> bool:
        return any(self.differ(self.first, name) for name in self.extents)

    def extent(self, name: str) -> Extent:
        """Return a placement, or the nearest to it that these sizes allow."""
        extents = self.extents
        return extents.get(name) or extents.get(_family(name)) or extents[self.first]

    def differ(self, one: str, other: str) -> bool:
        shifts = np.abs(np.subtract(self.extent(one), self.extent(other))).max(axis=1)
        return bool((shifts > np.maximum(1, _SAME_PIXELS * np.divide(self.size, self.image))).any())

    def question(self) -> OpenQuestion:
        remedy = (
            'give `fit="stretch"` if the network saw it stretched, `fit="crop"` if padded at the '
            'bottom and right, or `fit="letterbox"` if padded all round; if it saw a part, crop '
            "the image to that"
        )
        if self.is_far and match(self.size[::-1], self.image):
            remedy = f"transpose the scores if their axes are reversed; otherwise {remedy}"
        sizes = f"the scores are {size_text(self.size)} but the image is {size_text(self.image)}"
        return OpenQuestion(f"{sizes}; {remedy}", "fit", FITS)


def allowed(size: Shape, image: Shape, fit: str | None, place: Extent | None = None) -> Placements:
    """Return the placements that these sizes, a stated `fit` and georeferencing leave."""
    whole = tuple((0.0, float(cells)) for cells in size)
    if place:
        if any(max(ends) <= 0 or min(ends) >= n for ends, n in zip(place, size, strict=True)):
            raise InputError("it lies elsewhere on Earth than its image; check how the files pair")
        # Scripts save resized scores with the image's own transform, which then says nothing.
        is_copied = place == tuple((0, side) for side in image) and size != image
        if not (is_copied and fit):
            rival = {"stretch": whole} if is_copied and len(size) == 2 else {}
            return Placements(size, image, {"place": place} | rival, not match(size, image))
    if size == image or fit == "stretch":
        return Placements(size, image, {"stretch": whole})

    cells, sides = np.array(size), np.array(image)
    filling = float(max(sides / cells))  # pixels a cell, if one side has no padding
    stride = next((stride for stride in _STRIDES if stride >= filling), filling)
    rounded_up, rounded = (
        any((to_whole(sides / step) * step == cells * stride).all() for step in _MULTIPLES)
        for to_whole in (np.ceil, np.rint)
    )
    is_far = not match(size, image)
    may_be_canvas = 1 / 2 < filling <= 1 or (len(set(size)) == 1 and size[0] % 2 == 1)
    extents: dict[str, Extent] = {} if fit else {"stretch": whole}
    for family in [fit] if fit else FITS[1:]:
        scales = [(family, filling)]
        if rounded_up or may_be_canvas or is_far or fit:
            is_likelier = rounded_up or (family == "crop" and filling <= 1)
            scales.insert(0 if is_likelier else 1, (f"{family} by stride", stride))
        if fit and filling > 1:
            scales.append((f"{family} by twice the stride", 2 * stride))
        for name, scale in scales:
            extents[name] = _padded(size, image, scale, family == "letterbox")
    if len(size) != 2 or (is_far and not fit and match(size[::-1], image)):
        # The edges judge neither volumes nor transposed scores.
        only = Placements(size, image, dict([next(iter(extents.items()))]), is_far=is_far)
        if is_far and not fit:
            raise only.question()
        return only
    if fit:
        return Placements(size, image, extents)

    if is_far or (min(sides / cells) >= 1 and filling < _NEAR_SIZE):
        scale = float(min(sides / cells)) if is_far else 1
        extents["part"] = _padded(size, image, scale, False)
        extents["part in the middle"] = _padded(size, image, scale, True)
    # Resizing is the rule, unless padding explains the sizes better.
    spare = cells - sides / filling
    short = int(sides.argmin())
    is_barred = size[0] != size[1] and spare[short] > max(_WIDE_CELLS, _WIDE * size[short])
    is_rounded_up = rounded_up and max(cells * stride / sides) > 1 + _SLIGHT
    is_padded = is_barred or (is_rounded_up and (stride == 1 or not rounded))
    return Placements(size, image, extents, not (is_far or is_padded), is_far)


class Testimony(NamedTuple):
    """For each two placements of one image that differ, the lead of the first."""

    placements: Placements
    leads: Mapping[tuple[str, str], float]


def weigh(placements: Placements, scores: Sliceable, image: Bytes) -> Testimony | None:
    """Hold each placement to an (H, W, B) image. With no outlines, all give the same mask."""
    crossings = [edges.find_crossings(scores, axis) for axis in (0, 1)]
    blocks = np.concatenate([each.blocks for each in crossings])
    if not len(blocks):
        return None
    explained = {
        extent: np.concatenate([edges.explained(each, image, extent) for each in crossings])
        for extent in set(placements.extents.values())
    }
    leads = {}
    for one, other in itertools.combinations(_NAMES, 2):
        if placements.differ(one, other):
            first, second = (explained[placements.extent(name)] for name in (one, other))
            leads[one, other] = edges.lead(first, second, blocks)
            leads[other, one] = -leads[one, other]
    return Testimony(placements, leads)


def choose(testimonies: Sequence[Testimony]) -> str:
    """Return the placement that some images bear out together, or `UNDECIDED`."""
    leads: Counter[tuple[str, str]] = Counter()
    for testimony in testimonies:
        leads.update(testimony.leads)
    all_placements = [testimony.placements for testimony in testimonies]
    orders = Counter(tuple(each.extents) for each in all_placements).most_common()
    names = list(dict.fromkeys(name for order, _ in orders for name in order))

    champions: dict[str, str] = {}
    for name in names:
        if leads[name, champions.setdefault(_family(name), name)] > _LEANS:
            champions[_family(name)] = name

    def margins(name: str) -> list[float]:
        rivals = [(name, other) for other in names if _family(other) != _family(name)]
        return [leads[pair] for pair in rivals if pair in leads]

    usual = champions[_family(names[0])]
    is_presumed = all(each.is_presumed for each in all_placements)
    if is_presumed and all(margin > -_OVERTURNS for margin in margins(usual)):
        return usual
    needed = _CLEAR * len(testimonies) ** 0.25
    clear = [name for name in champions.values() if all(m > needed for m in margins(name))]
    best = max(clear, key=lambda name: sum(margins(name)), default=UNDECIDED)
    return UNDECIDED if _family(best) == "part" else best


def _padded(size: Shape, image: Shape, scale: float, is_centred: bool) -> Extent:
    """Return the extent of an image that was padded, or cut, to `scale` pixels a cell."""
    extent = []
    for cells, side in zip(size, image, strict=True):
        pixels = round(cells * scale)
        start = (pixels - side) // 2 if is_centred else 0
        extent.append((cells * start / pixels, cells * (start + side) / pixels))
    return tuple(extent)


def _family(name: str) -> str:
    return name.split()[0]
