"""From probabilities to energies, and on to logits, in one pass each where NumPy takes several."""

import math

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import kernel
from spcrf._shared.typing import Bools, Floats
from spcrf.engine.layout import BLOCK

_LEAST_NORMAL = float(np.finfo(np.float32).tiny)
_INFINITY = np.float32(np.inf)
_MANTISSA_BITS = 23
_EXPONENT = -1 << _MANTISSA_BITS
_ROOT_OF_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))


def minus_log(values: np.ndarray, clip: float | None, out: Floats) -> None:
    """Write ``-log(values.clip(clip, 1))`` to a C-ordered array of the same shape."""
    if values.dtype == np.float32 and values.size >= BLOCK and clip and clip >= _LEAST_NORMAL:
        _minus_log(values.ravel(), float(clip), out.ravel())
    else:
        np.negative(np.log(values if clip is None else values.clip(clip, 1), out=out), out=out)


@kernel
def _minus_log(values: Floats, least: float, out: Floats) -> None:
    """The same, to within 3e-7 of the result, for a block of values or more."""
    for start in range(0, len(values), BLOCK):
        first = min(start, len(values) - BLOCK)  # The last block overlaps the one before.
        x = v.load(values, first, BLOCK)
        x = v.select(x < least, least, x)
        x = v.select(x > 1, 1, x)

        # x is a power of two times a mantissa within a factor of sqrt(2) of 1.
        bits = v.reinterpret(x, np.int32)
        exponent = (bits - _ROOT_OF_HALF) & _EXPONENT
        mantissa = v.reinterpret(bits - exponent, np.float32)
        whole = v.convert(exponent, np.float32) * (-math.log(2) / (1 << _MANTISSA_BITS))

        # -log(mantissa) is 2 artanh(ratio), whose series soon converges.
        ratio = (1 - mantissa) / (1 + mantissa)
        square = ratio * ratio
        series = v.multiply_add(square, 2 / 9, 2 / 7)
        series = v.multiply_add(square, series, 2 / 5)
        series = v.multiply_add(square, series, 2 / 3)
        series = v.multiply_add(square, series, 2)
        v.store(out, first, v.select(x > 0, v.multiply_add(ratio, series, whole), x))  # NaN stays.


@kernel
def negate(energy: Floats, logits: Floats, is_possible: Bools) -> int:
    """Negate (M, N) energies, and count those that are NaN or minus infinity.

    Marks the (N,) points at which a label's energy is less than infinite.
    """
    undefined = 0
    for label in range(len(energy)):
        in_row = np.int32(0)
        for point in range(len(is_possible)):
            logit = -energy[label, point]
            logits[label, point] = logit
            is_possible[point] |= logit > -_INFINITY
            in_row = np.int32(in_row + (not logit < _INFINITY))
        undefined += int(in_row)
    return undefined
