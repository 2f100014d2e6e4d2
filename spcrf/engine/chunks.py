"""Label values as the engine holds them: a (chunks, pixels, lanes) array of whole blocks.

A chunk holds one vector of labels for each pixel, as a lattice holds one for each vertex. It is one
stream in memory, which the CPU fetches far faster than a plane for each label.
"""

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Floats, Integers
from spcrf.engine.layout import BLOCK, Chunk, Chunks, whole_blocks
from spcrf.engine.memory import aligned, streamed

_PREFETCH = 48 * BLOCK


def fitting_lanes(labels: int) -> int:
    """Return how many labels a chunk holds. Sixteen would be no faster, and crowd the cache."""
    return 4 if labels <= 4 else 8


def width(chunks: Chunks) -> v.Width:
    return v.width(chunks.shape[-1])


def empty(labels: int, pixels: int) -> Chunks:
    lanes = fitting_lanes(labels)
    return streamed((-(-labels // lanes), whole_blocks(pixels), lanes))


def pack(values: np.ndarray) -> Chunks:
    """Copy a (labels, pixels) array into chunks, with zeros in the room that is left over."""
    chunks = empty(*values.shape)
    rows = np.require(values, np.float32, ["C", "W"])
    _pack(width(chunks), rows, aligned((chunks.shape[2], BLOCK)), chunks)
    return chunks


def unpack(chunks: Chunks, rows: Integers, out: Floats) -> Floats:
    """Copy the labels, in order, to these rows of a (count, pixels) array. Return that array."""
    _unpack(width(chunks), chunks, rows, aligned((chunks.shape[2], BLOCK)), out)
    return out


def constant_block(values: np.ndarray, spare: float = 0.0) -> Chunks:
    """Return chunks of one block, in which each label has one value for every pixel."""
    block = empty(len(values), BLOCK)
    count, _, lanes = block.shape
    block[:] = np.append(values, [spare] * (count * lanes - len(values))).reshape(count, 1, lanes)
    return block


def take(chunks: Chunks, pixels: Integers, clear: bool = False) -> Chunks:
    """Copy some of the pixels into new chunks and, if `clear`, leave zeros behind."""
    taken = aligned((len(chunks), whole_blocks(len(pixels)), chunks.shape[2]))
    taken[:, len(pixels) :] = 0
    _take(width(chunks), chunks, pixels, clear, taken)
    return taken


@inline
def load_block(chunk: Chunk, first: int, lanes: int) -> v.Vec:
    """Read all the lanes of a block of pixels."""
    return v.load_matrix(chunk, first * lanes, BLOCK, lanes)


@inline
def prefetch_ahead(chunk: Chunk, first: int, lanes: int) -> None:
    """Start to fetch a later block. Beside other streams, the CPU is too late by itself."""
    for line in range(lanes):
        v.prefetch(chunk, first * lanes + line * BLOCK + _PREFETCH)


@inline
def block_to_rows(chunk: Chunk, first: int, lanes: int, rows: Floats) -> None:
    """Copy a block of pixels to (lanes, BLOCK) rows."""
    prefetch_ahead(chunk, first, lanes)
    v.store(rows, 0, v.transpose(load_block(chunk, first, lanes), BLOCK))


@inline
def rows_to_block(rows: Floats, chunk: Chunk, first: int, lanes: int) -> None:
    """Copy (lanes, BLOCK) rows to the pixels from `first` on, as far as the chunk reaches."""
    prefetch_ahead(chunk, first, lanes)
    if first + BLOCK <= len(chunk):
        v.store(chunk, first * lanes, v.transpose(load_block(rows, 0, lanes), lanes))
    else:
        for at in range(first * lanes, chunk.size):
            chunk.flat[at] = rows[at % lanes, at // lanes - first]


@kernel
def _pack(width: v.Width, values: Floats, rows: Floats, chunks: Chunks) -> None:
    """Copy (labels, pixels) values by way of (lanes, BLOCK) rows."""
    lanes, pixels = v.constant(width), values.shape[1]
    for chunk in range(len(chunks)):
        for first in range(0, pixels, BLOCK):
            for lane in range(lanes):
                label = chunk * lanes + lane
                v.store(rows[lane], 0, v.broadcast(np.float32(0), BLOCK))
                if label < len(values):
                    _copy_run(values[label, first:], rows[lane])
            rows_to_block(rows, chunks[chunk], first, lanes)


@kernel
def _unpack(width: v.Width, chunks: Chunks, targets: Integers, rows: Floats, out: Floats) -> None:
    """Copy each label to its target row of (count, pixels) `out`, by way of (lanes, BLOCK) rows."""
    lanes = v.constant(width)
    for chunk in range(len(chunks)):
        for first in range(0, out.shape[1], BLOCK):
            block_to_rows(chunks[chunk], first, lanes, rows)
            for lane, target in enumerate(targets[chunk * lanes : (chunk + 1) * lanes]):
                _copy_run(rows[lane], out[target, first:])


@inline
def _copy_run(source: Floats, target: Floats) -> None:
    """Copy a block, or what there is of one at the end of a row."""
    v.prefetch(source, 8 * BLOCK)
    v.prefetch(target, 8 * BLOCK)
    count = min(len(source), len(target))
    if count == BLOCK:
        v.store(target, 0, v.load(source, 0, BLOCK))
    else:
        for index in range(count):
            target[index] = source[index]


@kernel
def _take(width: v.Width, chunks: Chunks, pixels: Integers, clear: bool, taken: Chunks) -> None:
    lanes = v.constant(width)
    for chunk in range(len(chunks)):
        for place, pixel in enumerate(pixels):
            v.prefetch(chunks[chunk], pixels[min(place + 2 * BLOCK, len(pixels) - 1)] * lanes)
            v.store(taken[chunk], place * lanes, v.load(chunks[chunk], pixel * lanes, lanes))
            if clear:
                v.store(chunks[chunk], pixel * lanes, v.broadcast(np.float32(0), lanes))
