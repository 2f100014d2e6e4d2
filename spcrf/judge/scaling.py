"""An image and its scores at a smaller size."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from spcrf._shared.arrays import Shape, Window, slabs
from spcrf._shared.colors import Colors
from spcrf._shared.typing import Floats, Integers, Sliceable
from spcrf.scores.settled import nearest_cells

_READ_ELEMENTS = 2**23


def pyramid(shape: Shape, scale: float) -> list[Shape]:
    """Return the sizes from `scale` times smaller up to `shape`, in steps of about two."""
    steps = math.ceil(math.log2(scale) - 0.3) if scale > 1 else 0
    factors = np.geomspace(scale, 1, steps + 1) if steps else [1]
    return [tuple(max(round(side / factor), 1) for side in shape) for factor in factors]


def nearest(source: int, target: int, span: slice = slice(None)) -> Integers:
    """Return the cell of an axis that lies under each of a span of its pixels, once resized."""
    return nearest_cells(target, (0, source))[span]


def resample(array: np.ndarray, shape: Shape) -> np.ndarray:
    """Return an array whose leading axes are resized, without blending values."""
    for axis, cells in enumerate(map(nearest, array.shape, shape)):
        array = array.take(cells, axis)
    return array


def largest_within(values: np.ndarray, reach: int) -> np.ndarray:
    """Return the largest value up to `reach` pixels away on each axis, faster than SciPy does."""
    for axis in range(values.ndim):
        covered = 0
        while covered < reach:
            step = min(covered + 1, reach - covered)
            old = values.swapaxes(0, axis)
            new = old.copy("K")
            np.maximum(new[step:], old[:-step], out=new[step:])
            np.maximum(new[:-step], old[step:], out=new[:-step])
            values, covered = new.swapaxes(0, axis), covered + step
    return values


def shrink(colors: Colors, shape: Shape) -> Colors:
    """Return a flat image at a smaller size. Pixels that a gap in the data touches have none."""
    if shape == colors.shape:
        return colors

    def resized(plane: np.ndarray, how: Image.Resampling) -> np.ndarray:
        return np.asarray(Image.fromarray(plane).resize((shape[1], shape[0]), how))

    bicubic = functools.partial(resized, how=Image.Resampling.BICUBIC)
    if colors.values.shape[-1] == 3:  # Pillow takes these in one pass.
        values = bicubic(colors.values).copy()
    else:
        values = np.stack([bicubic(band) for band in np.moveaxis(colors.values, -1, 0)], axis=-1)
    if colors.valid is None:
        return Colors(values)
    has_data = resized(colors.valid * np.uint8(255), Image.Resampling.BILINEAR) == 255
    return Colors(values * has_data[..., None], has_data)


@dataclass(frozen=True)
class Thinned:
    """(K, *size) scores on a coarser grid of this `shape`, read in bounded memory."""

    scores: Sliceable
    shape: Shape

    def __getitem__(self, index: Window) -> Floats:
        rows, columns = map(nearest, self.scores.shape[1:], self.shape[1:], index[1:])
        span = slice(columns[0], columns[-1] + 1)
        row_size = math.prod(self.scores.shape) // self.shape[1]
        pieces = []
        for some in (rows[part] for part in slabs(len(rows), row_size, _READ_ELEMENTS)):
            piece = self.scores[:, some[0] : some[-1] + 1, span]
            pieces.append(piece.take(some - some[0], 1).take(columns - span.start, 2))
        return np.concatenate(pieces, axis=1)
