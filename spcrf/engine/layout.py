"""How the engine lays out memory, so that kernels can work on whole vectors."""

from typing import Any

import numpy as np

from spcrf.engine.memory import aligned
from spcrf.jit import kernel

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
    _take_columns(rows, pixels, taken)
    return taken


@kernel
def _take_columns(rows: Any, columns: Any, out: Any) -> None:
    for row in range(len(rows)):
        for place in range(len(columns)):
            out[row, place] = rows[row, np.uintp(columns[place])]
