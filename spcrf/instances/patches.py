"""A mask kept within its own box, so that it costs by its own area and not the image's."""

from typing import NamedTuple, Self

import numpy as np

from spcrf._shared.arrays import Shape, Window, box_of, moved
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
        placed = box if box == NOWHERE else moved(box, [span.start for span in window])
        return cls(placed, mask[box].copy())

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
        mask[moved(self.box, [-span.start for span in window])] = self.inside
        return mask
