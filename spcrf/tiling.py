"""Overlapping tiles for large images. They depend only on the shape, classes and parameters."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from spcrf.arrays import Shape, Window

# The most that a pixel of a tile takes: for its lattices, and for each class that is not dropped.
_PIXEL_BYTES, _CLASS_BYTES = 400, 28
_TILE_BYTES = {2: 3 * 2**29, 3: 2**32}  # By the number of axes: margins cost a volume far more.
_MIN_TILE_PIXELS = 2**18
_MARGIN_SIGMAS = 2.0


class Tile(NamedTuple):
    """The pixels that a tile sees, and the part of them whose result it gives."""

    window: Window
    core: Window

    @property
    def core_in_window(self) -> Window:
        return tuple(
            slice(core.start - window.start, core.stop - window.start)
            for window, core in zip(self.window, self.core, strict=True)
        )


def tile_pixels(axes: int, classes: int) -> int:
    """Return the most pixels that are refined in one piece."""
    return max(_MIN_TILE_PIXELS, _TILE_BYTES[axes] // (_PIXEL_BYTES + _CLASS_BYTES * classes))


def peak_bytes(shape: Shape, classes: int, bands: int = 3, threads: int = 1) -> int:
    """Estimate the memory that refining an image takes at most, beyond its stored scores."""
    pixels = math.prod(shape)
    in_tiles = min(pixels, threads * tile_pixels(len(shape), classes))
    # The whole image is held as colours, three layers, segment ids and labels.
    return pixels * (4 * bands + 10) + in_tiles * (_PIXEL_BYTES + _CLASS_BYTES * classes)


def plan_tiles(box: Window, classes: int, sigmas: Sequence[float]) -> list[Tile]:
    """Cover a box with tiles of equal size. `sigmas` is the widest kernel along each axis."""
    sides = [part.stop - part.start for part in box]
    limit = tile_pixels(len(box), classes)
    # A kernel wider than the tile must not make the margins outweigh the work.
    widest = limit ** (1 / len(box)) / (2 * len(box))
    margins = [math.ceil(min(_MARGIN_SIGMAS * sigma, widest)) for sigma in sigmas]

    counts = [1] * len(box)
    while math.prod(map(_window_side, sides, counts, margins)) > limit:
        counts[
            max(range(len(box)), key=lambda axis: sides[axis] / counts[axis] / margins[axis])
        ] += 1
    spans = map(_split, box, counts, margins)
    return [Tile(*zip(*parts, strict=True)) for parts in itertools.product(*spans)]


def _window_side(side: int, count: int, margin: int) -> int:
    return min(side, math.ceil(side / count) + min(count - 1, 2) * margin)


def _split(span: slice, count: int, margin: int) -> list[tuple[slice, slice]]:
    cuts = [span.start + (span.stop - span.start) * part // count for part in range(count + 1)]
    return [
        (slice(max(span.start, start - margin), min(span.stop, stop + margin)), slice(start, stop))
        for start, stop in itertools.pairwise(cuts)
    ]
