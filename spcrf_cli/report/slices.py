"""Showing a volume by the slices that changed most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from spcrf._shared.typing import Bools, Bytes
from spcrf.scores.settled import nearest_cells
from spcrf_cli.datasets.scans import Turn
from spcrf_cli.formats.raster import Place
from spcrf_cli.report.pictures import as_picture

SIDE = 512  # pixels, of each slice's longer side
_AS_VIEWED = np.diag([-1.0, -1, -1, 1])  # columns to the patient's left, rows back, slices down
_THICKER = 1.5


@dataclass(frozen=True)
class View:
    """Slices of a volume in their true proportions, and upright if it is a scan."""

    turn: Turn
    size: tuple[int, int]  # of a picture, as Pillow gives it

    @classmethod
    def of(
        cls, shape: Sequence[int], spacing: Sequence[float] | None, scan: Place | None
    ) -> "View":
        """Cut a scan axially, unless it was acquired in thick slices along another axis."""
        steps, turn = np.array(spacing or (1, 1, 1), float), Turn((0, 1, 2), (False,) * 3)
        if scan and scan.affine is not None:
            axes, flips = Turn.onto(_AS_VIEWED, scan.affine)
            across = int(np.argmax(steps[list(axes)] * (_THICKER, 1, 1)))
            order = [across, *(axis for axis in range(3) if axis != across)]
            turn = Turn([axes[i] for i in order], [False, *(flips[i] for i in order[1:])])
        height, width = (steps * shape)[list(turn.axes[1:])]
        scale = SIDE / max(height, width)
        return cls(turn, (max(1, round(width * scale)), max(1, round(height * scale))))

    def most(self, count: int, *marks: Bools) -> list[int]:
        """Return the slices with the most voxels of the first mark that has any, spread apart."""
        marked = next((each for each in marks if each.any()), None)
        if marked is None:
            return [marks[0].shape[self.turn.axes[0]] // 2]
        voxels, chosen = np.count_nonzero(self.turn.of(marked), axis=(1, 2)), list[int]()
        reach = np.count_nonzero(voxels) // (4 * count)  # Neighbours would show the same again.
        while len(chosen) < count and voxels.any():
            chosen.append(index := int(voxels.argmax()))
            voxels[max(0, index - reach) : index + reach + 1] = 0
        return sorted(chosen)

    def mask(self, labels: np.ndarray, index: int) -> np.ndarray:
        plane = self.turn.of(labels)[index]
        sides = zip(plane.shape, self.size[::-1], strict=True)
        return plane[np.ix_(*(nearest_cells(new, (0, old)) for old, new in sides))]

    def picture(self, image: np.ndarray, index: int) -> Bytes:
        picture = as_picture(self.turn.of(image)[index])
        return np.asarray(picture.resize(self.size, Image.Resampling.BICUBIC))
