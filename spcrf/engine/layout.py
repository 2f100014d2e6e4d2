"""How the engine lays out memory, so that kernels can work on whole vectors."""

from typing import TypeAlias

from spcrf._shared.typing import Floats, Integers
from spcrf.engine.memory import streamed

BLOCK = 16
"""Kernels take this many consecutive pixels at a time."""

Plane: TypeAlias = Floats  # (pixels and padding,): one value for each pixel.
Planes: TypeAlias = Floats  # (count, pixels and padding)
Chunk: TypeAlias = Floats  # (pixels in whole blocks, lanes): a few labels for each pixel.
Chunks: TypeAlias = Floats  # (chunks, pixels in whole blocks, lanes)


def whole_blocks(count: int) -> int:
    """Round up to a multiple of `BLOCK`."""
    return -(-count // BLOCK) * BLOCK


def planes(count: int, pixels: int) -> Planes:
    """Allocate `count` float32 rows of `pixels` values, each with zeros after it.

    The padding leaves room for a vector at any pixel. Each row is an odd number of blocks, so
    that the rows of a power-of-two image do not compete for one set of the cache.
    """
    rows = streamed((count, (whole_blocks(pixels) + BLOCK) | BLOCK))
    rows[:, pixels:] = 0
    return rows


def plane(pixels: int) -> Plane:
    """Allocate one of `planes`."""
    return planes(1, pixels)[0]


def take_pixels(values: Plane, pixels: Integers) -> Plane:
    """Copy some of the pixels of a plane into a new one."""
    taken = plane(len(pixels))
    values.take(pixels, out=taken[: len(pixels)], mode="clip")  # The default mode would buffer.
    return taken
