"""Connected regions of one value, found from the runs along each row."""

import itertools
import math

import numpy as np

from spcrf._compile.jit import kernel
from spcrf._shared.typing import Integers
from spcrf.superpixels.regions import root


def components(values: Integers) -> Integers:
    """Number the regions of a (H, W) or (D, H, W) map in raster order, as int32 from 0.

    Pixels that share a corner are connected.
    """
    flat, (height, width) = values.reshape(-1), values.shape[-2:]
    is_start = np.empty(len(flat), bool)
    np.not_equal(flat[1:], flat[:-1], out=is_start[1:])
    is_start[::width] = True
    starts = np.append(np.flatnonzero(is_start), len(flat))
    first_runs = starts.searchsorted(np.arange(0, len(flat) + 1, width))

    parents = np.arange(len(starts) - 1, dtype=np.uint32)
    run_values = flat[starts[:-1]].astype(np.int64)
    rows = np.arange(math.prod(values.shape[:-1])).reshape(-1, height)
    for back, up in [(0, 1), *itertools.product([1] * (len(rows) > 1), (-1, 0, 1))]:
        later = rows[back:, max(up, 0) : height + min(up, 0)].flatten()
        _join_rows(later, back * height + up, width, first_runs, starts, run_values, parents)
    _number(parents)
    return parents.view(np.int32).repeat(np.diff(starts)).reshape(values.shape)


@kernel
def _join_rows(
    rows: Integers,
    gap: int,
    width: int,
    first_runs: Integers,
    starts: Integers,
    values: Integers,
    parents: Integers,
) -> None:
    """Join each run of these rows to those of its value that it touches, `gap` rows before."""
    for row in rows:
        earliest, end = first_runs[row - gap], first_runs[row - gap + 1]
        for run in range(first_runs[row], first_runs[row + 1]):
            start, stop = starts[run] - gap * width, starts[run + 1] - gap * width
            while starts[earliest + 1] < start:
                earliest += 1
            for other in range(earliest, end):
                if starts[other] > stop:
                    break
                if values[other] == values[run]:
                    a, b = root(parents, np.uint32(run)), root(parents, np.uint32(other))
                    parents[max(a, b)] = min(a, b)


@kernel
def _number(parents: Integers) -> None:
    """Replace each member's parent, which is never a later one, by the number of its tree."""
    count = 0
    for member in range(len(parents)):
        is_root = parents[member] == member
        parents[member] = count if is_root else parents[parents[member]]
        count += is_root
