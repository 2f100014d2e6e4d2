"""The network's own labels, exactly as refinement starts from them."""

from spcrf._shared.arrays import Shape
from spcrf._shared.typing import Bools, Integers
from spcrf.backends.numba import unary_of
from spcrf.refining.result import Canvas
from spcrf.refining.tiling import plan_tiles, tile_pixels
from spcrf.scores import Scores


def unrefined_labels(scores: Scores, shape: Shape, valid: Bools | None = None) -> Integers:
    """Return the best class of each pixel of an image, and void where it is not `valid`."""
    scores, valid = scores.within(valid), scores.coverage(shape, valid)
    canvas = Canvas(shape, valid, scores.ids, scores.classes)
    labels, whole = canvas.blank_labels(), tuple(slice(0, side) for side in shape)
    for tile in plan_tiles(whole, tile_pixels(len(shape), len(scores.ids)), [1] * len(shape)):
        canvas.paste_labels(tile, unary_of(scores, shape, tile.window).labels, labels)
    return labels
