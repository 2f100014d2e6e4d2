"""How the engine lays out memory, so that kernels can work on whole vectors."""

import numpy as np

from spcrf.engine.memory import aligned

BLOCK = 16
"""Kernels take this many consecutive pixels, or vertices, at a time."""


def whole_blocks(count: int) -> int:
    """Round up to a multiple of `BLOCK`."""
    return -(-count // BLOCK) * BLOCK


def planes(count: int, pixels: int, *, zeroed: bool = False) -> np.ndarray:
    """Allocate `count` float32 rows of `pixels` values, each with zeros after it.

    The padding leaves room for a vector at any pixel. Each row is an odd number of blocks, so
    that the rows of a power-of-two image do not compete for one set of the cache.
    """
    rows = aligned((count, (whole_blocks(pixels) + BLOCK) | BLOCK), zeroed=zeroed)
    rows[:, pixels:] = 0
    return rows


def as_planes(values: np.ndarray) -> np.ndarray:
    """Copy a (count, pixels) array into `planes`."""
    rows = planes(*values.shape)
    rows[:, : values.shape[1]] = values
    return rows


def take_pixels(rows: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Copy some of the pixels of `planes` into new ones."""
    taken = planes(len(rows), len(pixels))
    for row, out in zip(rows, taken, strict=True):
        row.take(pixels, out=out[: len(pixels)], mode="clip")  # The other modes buffer.
    return taken
