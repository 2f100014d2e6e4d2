"""Overlapping tiles for large images. They depend only on the shape, classes and parameters."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from spcrf._shared.arrays import Shape, Window, grown, overlap
from spcrf.backends.scene import MOST_BANDS

# Roughly what a pixel of a tile takes: for the lattices, more for each band past three, and for
# each class that is not dropped.
_PIXEL_BYTES, _BAND_BYTES, _CLASS_BYTES = 400, 300, 28
# The usual tile is small, since what its margins cost the caches repay. Tiles grow towards the
# largest if many classes would leave them smaller than a common photograph. They are the largest
# for volumes, whose margins cost far more, and for scribbles, which must spread far.
_USUAL_TILE_BYTES, _LARGEST_TILE_BYTES = 2**29, 2**32
_PHOTOGRAPH_PIXELS = 640 * 640
_MARGIN_SIGMAS = 1.5
_HEADROOM = 1.5  # For models with more lattices, and noisy images, whose lattices are larger.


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

    def with_margin(self, most: int) -> "Tile":
        """Return the same core, in a window that reaches no farther than this past it."""
        ends = tuple(span.stop for span in self.window)
        return Tile(overlap(grown(self.core, most, ends), self.window), self.core)


def tile_pixels(axes: int, classes: int, bands: int = 3, scribbles: bool = False) -> int:
    """Return the most pixels that are refined in one piece."""
    size = _pixel_bytes(classes, bands)
    usual, largest = _USUAL_TILE_BYTES // size, _LARGEST_TILE_BYTES // size
    return largest if axes > 2 or scribbles else min(max(usual, _PHOTOGRAPH_PIXELS), largest)


def peak_bytes(
    shape: Shape, classes: int, bands: int = 3, threads: int = 1, scribbles: bool = False
) -> int:
    """Estimate the memory that refining an image takes at most, beyond its stored scores."""
    pixels = math.prod(shape)
    in_tiles = min(pixels, threads * tile_pixels(len(shape), classes, bands, scribbles))
    # The whole image is held as colours, three layers, segment ids and labels.
    return pixels * (4 * bands + 10) + int(_HEADROOM * in_tiles * _pixel_bytes(classes, bands))


def plan_tiles(box: Window, limit: int, sigmas: Sequence[float]) -> list[Tile]:
    """Cover a box with equal tiles of at most `limit` pixels, margins included.

    `sigmas` is the widest kernel along each axis.
    """
    sides = [part.stop - part.start for part in box]
    # A kernel wider than the tile must not make the margins outweigh the work.
    widest = limit ** (1 / len(box)) / (2 * len(box))
    margins = [math.ceil(min(_MARGIN_SIGMAS * sigma, widest)) for sigma in sigmas]

    counts = [1] * len(box)
    while math.prod(map(_window_side, sides, counts, margins)) > limit:
        cheapest = max(range(len(box)), key=lambda axis: sides[axis] / counts[axis] / margins[axis])
        counts[cheapest] += 1
    spans = map(_split, box, counts, margins)
    return [Tile(*zip(*parts, strict=True)) for parts in itertools.product(*spans)]


def _pixel_bytes(classes: int, bands: int) -> int:
    return _PIXEL_BYTES + _BAND_BYTES * max(min(bands, MOST_BANDS) - 3, 0) + _CLASS_BYTES * classes


def _window_side(side: int, count: int, margin: int) -> int:
    return min(side, math.ceil(side / count) + min(count - 1, 2) * margin)


def _split(span: slice, count: int, margin: int) -> list[tuple[slice, slice]]:
    cuts = [span.start + (span.stop - span.start) * part // count for part in range(count + 1)]
    return [
        (slice(max(span.start, start - margin), min(span.stop, stop + margin)), slice(start, stop))
        for start, stop in itertools.pairwise(cuts)
    ]
