"""Maps of segment ids: numbering them, and averaging and painting by them."""

from collections.abc import Sequence

import numpy as np

from spcrf._compile.jit import kernel
from spcrf._shared.arrays import as_array
from spcrf._shared.typing import Bools, Doubles, ImageLike, Integers
from spcrf.superpixels.components import components


def connected_regions(filtered: ImageLike) -> Integers:
    """Number the connected regions of one colour. Pixels that share a corner are connected.

    `filtered` is (H, W), (H, W, B) or (D, H, W, B). Returns (H, W) or (D, H, W) int32, from 0.
    """
    values = np.atleast_3d(as_array(filtered, "the segment-filtered image"))
    return components(joint_codes(np.moveaxis(values, -1, 0)))


def joint_codes(maps: Sequence[np.ndarray] | np.ndarray) -> Integers:
    """Return int64 codes, none negative, that are equal just where each of the maps is."""
    codes = np.zeros(maps[0].shape, np.int64)
    for values in maps:
        digits = values if values.dtype == np.uint8 else number_from_zero(values)
        base = int(digits.max()) + 1
        if (int(codes.max()) + 1) * base >= 2**63:
            codes = number_from_zero(codes).astype(np.int64)
        codes = codes * base + digits
    return codes


def number_from_zero(ids: np.ndarray) -> Integers:
    """Replace any ids by their int32 ranks, leaving no gaps."""
    if ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() > 2 * ids.size:
        return np.unique(ids, return_inverse=True)[1].reshape(ids.shape).astype(np.int32)
    used = np.zeros(int(ids.max()) + 1, bool)
    used[ids] = True
    return (np.cumsum(used, dtype=np.int32) - 1)[ids]


def relabel(ids: Integers, table: Integers, out: Integers) -> None:
    """Set ``out = table[ids]`` for C-ordered 32-bit ids, without widening a copy of them."""
    width = table[0].size
    _look_up(_flat(ids), table.reshape(-1, width), out.reshape(-1, width))


def segment_means(values: np.ndarray, ids: Integers, valid: Bools | None) -> Doubles:
    """Average (*shape, B) values over each segment's valid pixels; with none, the mean is 0."""
    bands = values.shape[-1]
    sums = np.zeros((ids.max() + 1, bands + 1))
    counted = np.empty(0, bool) if valid is None else valid.ravel()
    _add_up(values.reshape(-1, bands), _flat(ids), counted, sums)
    return sums[:, :-1] / np.maximum(sums[:, -1:], 1)


def _flat(ids: Integers) -> Integers:
    return ids.ravel().view(np.uint32)


@kernel
def _look_up(ids: Integers, table: Integers, out: Integers) -> None:
    """Copy the rows of an (S, B) table to (N, B) `out`, by (N,) ids."""
    for band in range(table.shape[1]):
        for pixel in range(len(ids)):
            out[pixel, band] = table[ids[pixel], band]


@kernel
def _add_up(values: np.ndarray, ids: Integers, valid: Bools, sums: Doubles) -> None:
    """Sum (N, B) values into (S, B + 1) `sums`, with the counts last. Empty `valid` means all."""
    bands = values.shape[1]
    for pixel in range(len(ids)):
        if len(valid) == 0 or valid[pixel]:
            for band in range(bands):
                sums[ids[pixel], band] += values[pixel, band]
            sums[ids[pixel], bands] += 1
