"""Multiplying each pixel's labels by a compatibility matrix."""

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import kernel
from spcrf._shared.typing import Floats
from spcrf.engine import chunks
from spcrf.engine.chunks import block_to_rows, rows_to_block
from spcrf.engine.layout import BLOCK, Chunks
from spcrf.engine.memory import aligned


def mix(matrix: Floats, values: Chunks) -> Chunks:
    """Return the product of a C-ordered float32 matrix and chunks of values."""
    out = aligned(values.shape)
    rows, mixed_rows = aligned((2, len(values) * values.shape[2], BLOCK), zeroed=True)
    _mix(chunks.width(values), matrix, values, rows, mixed_rows, out)
    return out


@kernel
def _mix(
    width: v.Width, matrix: Floats, values: Chunks, rows: Floats, mixed_rows: Floats, out: Chunks
) -> None:
    """Apply an (L, L) matrix a block at a time, by way of two sets of (all lanes, BLOCK) rows."""
    lanes = v.constant(width)
    for first in range(0, values.shape[1], BLOCK):
        for chunk in range(len(values)):
            block_to_rows(values[chunk], first, lanes, rows[chunk * lanes :])
        for receiver in range(len(matrix)):
            total = v.broadcast(np.float32(0), BLOCK)
            for sender in range(len(matrix)):
                row = v.load(rows[sender], 0, BLOCK)
                total = v.multiply_add(row, matrix[receiver, sender], total)
            v.store(mixed_rows[receiver], 0, total)
        for chunk in range(len(out)):
            rows_to_block(mixed_rows[chunk * lanes :], out[chunk], first, lanes)
