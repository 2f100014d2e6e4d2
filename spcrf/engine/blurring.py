"""What happens to values while they are on the lattice's vertices."""

from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.jit import inline, kernel


@kernel
def blur(neighbours: Any, sums: Any, blurred: Any, spare: Any, reverse: bool) -> None:
    """Blur `sums` along each axis in turn, alternating buffers so as to end in `blurred`."""
    axes, lanes = len(neighbours), sums.shape[2]
    for chunk in range(len(sums)):
        source = sums[chunk]
        for step in range(axes):
            target = blurred[chunk] if (axes - step) % 2 else spare
            along = neighbours[axes - 1 - step if reverse else step]
            if lanes == 1:
                _blur_axis(along, 1, source, target)
            elif lanes == 4:
                _blur_axis(along, 4, source, target)
            else:
                _blur_axis(along, 8, source, target)
            source = target


@inline
def _blur_axis(neighbours: Any, lanes: int, source: Any, target: Any) -> None:
    size = neighbours.shape[1]
    for first in range(0, size, 4):
        ahead = v.load_rows(source, 0, lanes, neighbours, first, 4)
        behind = v.load_rows(source, 0, lanes, neighbours, size + first, 4)
        own = v.load_matrix(source, first * lanes, 4, lanes)
        v.store(target, first * lanes, v.multiply_add(ahead + behind, 0.5, own))


@kernel
def mix_labels(values: Any, transposed: Any, mixed: Any) -> None:
    """Multiply each vertex's labels by a matrix, in place. `mixed` is room for one vertex."""
    chunks, size, lanes = values.shape
    labels = chunks * lanes
    for vertex in range(size):
        for first in range(0, labels, 4):
            total = v.broadcast(np.float32(0), 4)
            for chunk in range(chunks):
                for lane in range(lanes):
                    row = v.load(transposed, (chunk * lanes + lane) * labels + first, 4)
                    total = v.multiply_add(row, values[chunk, vertex, lane], total)
            v.store(mixed, first, total)
        for first in range(0, labels, 4):
            v.store(values[first // lanes, vertex], first % lanes, v.load(mixed, first, 4))
