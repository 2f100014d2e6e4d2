"""An image or a volume with its masks, cut and scaled for a picture."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from spcrf._shared.typing import Bools, Integers
from spcrf.scores.settled import nearest_cells
from spcrf_cli.report.pictures import as_picture
from spcrf_cli.report.slices import View


class Example(NamedTuple):
    """One image in 0..255 and its truth, if there are any, and its masks. Negative ids are void."""

    image: np.ndarray | None
    truth: Integers | None
    before: Integers
    after: Integers
    view: View | None = None  # of a volume

    @property
    def masks(self) -> list[Integers]:
        return [mask for mask in (self.truth, self.before, self.after) if mask is not None]

    @property
    def changed(self) -> Bools:
        return (self.before != self.after) & (self.after >= 0)

    def planes(self, slices: int) -> Iterator[tuple[int | None, "Example"]]:
        """Yield an image, or the slices of a volume that changed most, each with its number."""
        if not (view := self.view):
            yield None, self
            return
        best = self.after if self.truth is None else self.truth
        for depth in view.most(slices, self.changed, self.after != best, best > 0):
            image = None if self.image is None else view.picture(self.image, depth)
            yield depth, self._with(image, [view.mask(mask, depth) for mask in self.masks])

    def fitted(self, least: int, most: int) -> "Example":
        """Scale a plane so that its longer side lies between two numbers of pixels."""
        masks = [np.atleast_2d(mask) for mask in self.masks]
        shape, image = masks[0].shape, self.image
        scale = min(max(max(shape), least), most) / max(shape)
        rows, columns = (nearest_cells(max(1, round(side * scale)), (0, side)) for side in shape)
        if image is not None:
            size = len(columns), len(rows)
            resized = as_picture(image).resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
            image = np.asarray(resized)
        return self._with(image, [mask[np.ix_(rows, columns)] for mask in masks])

    def _with(self, image: np.ndarray | None, masks: list[Integers]) -> "Example":
        return Example(image, None if self.truth is None else masks[0], masks[-2], masks[-1])
