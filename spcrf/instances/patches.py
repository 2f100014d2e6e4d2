"""A mask kept within its own box, so that it costs by its own area and not the image's."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from spcrf._shared.arrays import Shape, Window
from spcrf._shared.typing import Bools

NOWHERE: Window = (slice(0, 0), slice(0, 0))


class Patch(NamedTuple):
    """The tightest `box` around a mask, and the mask within it. An empty mask's is `NOWHERE`."""

    box: Window
    inside: Bools

    @classmethod
    def of(cls, mask: Bools, window: Window = NOWHERE) -> Self:
        """Trim a mask that covers a `window` of the image, or else starts at its corner."""
        box = box_of(mask)
        moved = box if box == NOWHERE else _moved(box, [span.start for span in window])
        return cls(moved, mask[box].copy())

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.inside))

    @property
    def corners(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, of which the last two lie just outside."""
        rows, columns = self.box
        return columns.start, rows.start, columns.stop, rows.stop

    def on(self, shape: Shape) -> Bools:
        """Return the mask at the size of the whole image."""
        return self.within(tuple(slice(0, side) for side in shape))

    def within(self, window: Window) -> Bools:
        """Return the mask in a window that holds its box."""
        mask = np.zeros([span.stop - span.start for span in window], bool)
        mask[_moved(self.box, [-span.start for span in window])] = self.inside
        return mask


def _moved(box: Window, steps: Sequence[int]) -> Window:
    return tuple(slice(s.start + n, s.stop + n) for s, n in zip(box, steps, strict=True))


def box_of(mask: Bools) -> Window:
    rows = np.flatnonzero(mask.any(axis=1)).tolist()
    if not rows:
        return NOWHERE
    columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(axis=0)).tolist()
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def grown(box: Window, margin: int, shape: Shape) -> Window:
    """Return a box with a margin on every side, as far as the image reaches."""
    spans = zip(box, shape, strict=True)
    return tuple(slice(max(s.start - margin, 0), min(s.stop + margin, side)) for s, side in spans)
