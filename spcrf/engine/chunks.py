"""Label values as the filter takes them: a (chunks, pixels, lanes) array.

A chunk holds one vector of labels for each pixel, as a lattice holds one for each vertex. It is one
stream in memory, which the CPU fetches three times as fast as a plane for each label.
"""

from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.layout import BLOCK, whole_blocks
from spcrf.engine.memory import aligned
from spcrf.jit import inline, kernel

_PREFETCH = 48 * BLOCK


def fitting_lanes(labels: int) -> int:
    """Return how many labels a chunk holds. Sixteen would be no faster, and crowd the cache."""
    return 4 if labels <= 4 else 8


def width(chunks: np.ndarray) -> v.Width:
    return v.width(chunks.shape[-1])


def pack(planes: np.ndarray, pixels: int, spare: float = 0.0) -> np.ndarray:
    """Copy planes into new chunks, and fill the lanes that are left over with `spare`."""
    lanes = fitting_lanes(len(planes))
    chunks = aligned((-(-len(planes) // lanes), whole_blocks(pixels), lanes))
    _pack(width(chunks), planes, np.float32(spare), aligned((lanes, BLOCK)), chunks)
    return chunks


def unpack(chunks: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Copy the labels, in order, to these rows of a (count, pixels) array or of planes."""
    _unpack(width(chunks), chunks, rows, aligned((chunks.shape[2], BLOCK)), out)


def take(chunks: np.ndarray, pixels: np.ndarray, clear: bool = False) -> np.ndarray:
    """Copy some of the pixels into new chunks and, if `clear`, leave zeros behind."""
    taken = aligned((len(chunks), whole_blocks(len(pixels)), chunks.shape[2]))
    taken[:, len(pixels) :] = 0
    _move_rows(width(chunks), chunks, pixels, clear, taken)
    return taken


@inline
def load_block(chunk: Any, first: int, lanes: int) -> Any:
    """Read all the lanes of a block of pixels."""
    return v.load_matrix(chunk, first * lanes, BLOCK, lanes)


@inline
def prefetch_ahead(chunk: Any, first: int, lanes: int) -> None:
    """Start to fetch a later block. Beside other streams, the CPU is too late by itself."""
    for line in range(lanes):
        v.prefetch(chunk, first * lanes + line * BLOCK + _PREFETCH)


@kernel
def _pack(width: Any, planes: Any, spare: float, block: Any, chunks: Any) -> None:
    lanes = v.constant(width)
    for number in range(len(chunks)):
        chunk, labels = chunks[number], planes[number * lanes : (number + 1) * lanes]
        v.store(block, 0, v.repeat(v.broadcast(spare, BLOCK), lanes))
        for first in range(0, len(chunk), BLOCK):
            for lane in range(len(labels)):
                v.prefetch(labels[lane], first + _PREFETCH // lanes)
                v.store(block, lane * BLOCK, v.load(labels[lane], first, BLOCK))
            prefetch_ahead(chunk, first, lanes)
            v.store(chunk, first * lanes, v.transpose(load_block(block, 0, lanes), lanes))


@kernel
def _unpack(width: Any, chunks: Any, rows: Any, block: Any, out: Any) -> None:
    lanes = v.constant(width)
    for chunk in range(len(chunks)):
        for first in range(0, chunks.shape[1], BLOCK):
            prefetch_ahead(chunks[chunk], first, lanes)
            v.store(block, 0, v.transpose(load_block(chunks[chunk], first, lanes), BLOCK))
            for lane, row in enumerate(rows[chunk * lanes : (chunk + 1) * lanes]):
                v.prefetch(out[row], first + _PREFETCH // lanes)
                if first + BLOCK <= out.shape[1]:
                    v.store(out[row], first, v.load(block, lane * BLOCK, BLOCK))
                else:
                    for pixel in range(first, out.shape[1]):
                        out[row, pixel] = block[lane, pixel - first]


@kernel
def _move_rows(width: Any, chunks: Any, pixels: Any, clear: bool, taken: Any) -> None:
    lanes = v.constant(width)
    for chunk in range(len(chunks)):
        for place, pixel in enumerate(pixels):
            v.prefetch(chunks[chunk], pixels[min(place + 2 * BLOCK, len(pixels) - 1)] * lanes)
            v.store(taken[chunk], place * lanes, v.load(chunks[chunk], pixel * lanes, lanes))
            if clear:
                v.store(chunks[chunk], pixel * lanes, v.broadcast(np.float32(0), lanes))
