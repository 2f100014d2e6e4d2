"""The sizes that the kernels can take, and that fit a card. This module needs no extra."""

from collections.abc import Sequence

MOST_LANES = 32  # More labels take turns, so the vertices' memory does not grow with the classes.
MOST_CORNERS = 2**31 // MOST_LANES - 2**16  # Of all points together: offsets are int32.
# A vertex's sum of normalised probabilities is below sqrt(1.25 * pixels), and must be below 2**11.
MOST_FUSED_PIXELS = 3_000_000
TILE_BYTES = 6 * 2**30


def lanes_for(planes: int) -> int:
    """Return how many values a vertex holds. Each number of lanes is compiled on its own."""
    return 1 if planes == 1 else 4 if planes <= 4 else 8 if planes <= 8 else MOST_LANES


def pixel_bytes(corner_counts: Sequence[int], classes: int) -> int:
    """Bound the memory that a pixel takes in these lattices, even if it shares no vertex."""
    lanes = lanes_for(classes)
    # For each corner: its number and two weights; its vertex's neighbours, sums and messages.
    lattices = sum(count * (12 + 8 * count + 8 * lanes) for count in corner_counts)
    building_or_blurring = max(corner_counts, default=0) * max(64, 8 * lanes)
    return lattices + building_or_blurring + 8 * lanes + 40 * classes


def most_pixels(corner_counts: Sequence[int], classes: int) -> int:
    """Return the size of a tile that fits a card of 8 GiB, whatever it shows."""
    return min(TILE_BYTES // pixel_bytes(corner_counts, classes), MOST_FUSED_PIXELS)
