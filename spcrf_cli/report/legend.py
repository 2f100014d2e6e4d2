"""What the classes in a picture are called, and how they are coloured."""

import colorsys
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from spcrf._shared.typing import Bytes, Integers

_GOLDEN_TURN = 0.381966  # successive hues never line up
_FIRST_COLORS = (
    "1e8c1e ff4d6d ffc233 12d6a0 b565ff 22c3ff 4c6ef5 a3e635 ff8534 0fb5ba ff6bd6 f5e960"
)
_SHADE = 0x10, 0x13, 0x1A  # of a background
_FRAME_SHARE = 0.55  # that a background holds at least. A road or a sky holds up to half.
_BACKGROUND = re.compile(r"(?i)back.?ground|^[\W_]*(bg|void|un(label|known)|other|no(ne|t)?\b)")


class Legend(NamedTuple):
    """A background, which is class 0, is dimmed where other classes are painted."""

    names: Sequence[str] = ()
    has_background: bool = True

    @classmethod
    def of(cls, names: Sequence[str], masks: Iterable[Integers]) -> "Legend":
        """Class 0 is a background if named so; unnamed, if it has one rival or rings the rest."""
        if names:
            return cls(names, bool(_BACKGROUND.search(names[0])))
        last = zeros = known = 0
        for mask in masks:
            frame = np.concatenate([mask.take([0, -1], a).ravel() for a in range(mask.ndim)])
            last = max(last, mask.max())
            zeros, known = zeros + int(np.sum(frame == 0)), known + int(np.sum(frame >= 0))
        return cls(names, bool(last <= 1 or zeros >= _FRAME_SHARE * known))

    @property
    def colors(self) -> Bytes:
        """(256, 3) colours that stand out on photographs. Larger ids wrap around."""
        return np.vstack([_SHADE, _colors()[1:]]).astype("B") if self.has_background else _colors()

    def name(self, label: int) -> str:
        return self.names[label] if label < len(self.names) else f"class {label}"

    def color(self, label: int) -> str:
        return f"#{self.colors[label % 256].tobytes().hex()}"


def largest_first(masks: Iterable[Integers]) -> list[int]:
    """Return the classes of some masks, in which negative ids are void."""
    pixels = np.bincount(np.concatenate([mask[mask >= 0] for mask in masks]))
    return np.argsort(-pixels, kind="stable")[: np.count_nonzero(pixels)].tolist()


@cache
def _colors() -> Bytes:
    colors = [tuple(bytes.fromhex(color)) for color in _FIRST_COLORS.split()]
    for index in range(len(colors), 256):
        rgb = colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, (0.62, 0.78, 0.48)[index % 3], 0.85)
        colors.append(tuple(round(255 * band) for band in rgb))
    return np.array(colors, np.uint8)
