"""One instance as a detector gave it, and the part of it that lies around its box."""

import math
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from spcrf._shared.arrays import Extent, Shape, Window, box_of
from spcrf._shared.limits import PROBABILITY_FLOOR
from spcrf._shared.typing import Bools, Floats
from spcrf.instances.patches import NOWHERE, Patch

_MOST_LOGIT = 100.0  # Some pipelines fill the background with minus infinity.


class Proposal(NamedTuple):
    """An (h, w) `plane` of a `kind` from `KINDS`, in which the image spans `extent`."""

    plane: np.ndarray
    extent: Extent
    kind: str = "labels"
    certainty: float = 1

    @classmethod
    def of_mask(cls, mask: Bools) -> Self:
        return cls(mask, tuple((0, side) for side in mask.shape))

    @property
    def is_hard(self) -> bool:
        return self.kind == "labels"

    @property
    def level(self) -> float:
        """The value at the mask's edge."""
        return 0 if self.kind == "logits" else self.certainty / 2

    @property
    def inside(self) -> Bools:
        """The mask on the plane's own grid."""
        return self.plane if self.plane.dtype == bool else self.plane > self.level

    def patch(self, shape: Shape) -> Patch:
        """Return the mask on the pixels of an image. One that is smaller than those gets one."""
        inside = self.inside
        if self._is_on(shape):
            return Patch.of(inside)
        cells = box_of(inside)
        window = tuple(map(_pixels_around, cells, self.extent, shape))
        if cells == NOWHERE or any(span.start >= span.stop for span in window):
            return Patch.of(inside[NOWHERE])
        values = self._resampled(window, shape)
        mask = values > self.level
        if not mask.any():
            mask = values == values.max()
        return Patch.of(mask, window)

    def logits(self, window: Window, shape: Shape) -> Floats:
        """Return soft scores for a window of an image's pixels."""
        values = self._resampled(window, shape)
        if self.kind == "logits":
            return values
        chances = np.clip(values / self.certainty, PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)
        return np.log(chances / (1 - chances))

    def _is_on(self, shape: Shape) -> bool:
        return self.plane.shape == shape and self.extent == tuple((0, side) for side in shape)

    def _resampled(self, window: Window, shape: Shape) -> Floats:
        if self._is_on(shape):
            return self._values(window)
        cells, ends = [], []
        for span, (start, stop), side, count in zip(
            window, self.extent, shape, self.plane.shape, strict=True
        ):
            pitch = (stop - start) / side
            first, last = np.clip(start + pitch * np.array([span.start, span.stop]), 0, count)
            cells.append(slice(max(int(first - pitch) - 1, 0), int(last + pitch) + 2))
            ends.append((first - cells[-1].start, last - cells[-1].start))
        (top, bottom), (left, right) = ends
        height, width = (span.stop - span.start for span in window)
        part = Image.fromarray(self._values(tuple(cells)))
        box = left, top, right, bottom
        return np.asarray(part.resize((width, height), Image.Resampling.BILINEAR, box))

    def _values(self, cells: Window) -> Floats:
        values = self.plane[cells].astype(np.float32)
        return values.clip(-_MOST_LOGIT, _MOST_LOGIT) if self.kind == "logits" else values


def _pixels_around(cells: slice, ends: tuple[float, float], side: int) -> slice:
    """Return the pixels that some cells can reach, along one axis."""
    start, stop = ends
    first, last = ((at - start) * side / (stop - start) for at in (cells.start - 1, cells.stop + 1))
    return slice(max(math.floor(first), 0), min(math.ceil(last), side))
