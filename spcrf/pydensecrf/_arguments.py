"""Checks on the arguments that pydensecrf trusts, and their conversion for the engine."""

import numpy as np
from numpy.typing import ArrayLike

from spcrf._shared.arrays import as_array
from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Floats
from spcrf.engine.memory import streamed
from spcrf.pydensecrf._energies import negate

# Positions and colours, divided by a width, must stay finite in float32.
_NARROWEST = 1e-20
_LARGEST = float(np.finfo(np.float32).max)


def whole_number(value: object, name: str, least: int) -> int:
    """Accept any type of number, as pydensecrf does, if the value is whole."""
    return as_number(value.item() if hasattr(value, "item") else value, name, int, least)


def matrix(
    values: ArrayLike, name: str, rows: int | None = None, columns: int | None = None
) -> np.ndarray:
    """View the values as a 2-D array with the given numbers of rows and columns, or with any."""
    array = as_array(values, name)
    shape = array.shape
    if array.ndim != 2 or not array.size or shape != (rows or shape[0], columns or shape[1]):
        hint = ""
        if array.ndim == 2 and shape[::-1] == (rows or shape[1], columns):
            hint = "; transpose it"
        elif array.ndim > 2:
            hint = "; put the points' axes last and flatten them with reshape(len(array), -1)"
        raise InputError(
            f"{name} must have shape ({rows or 'any'}, {columns or 'any'}), not {shape}{hint}"
        )
    return array


def widths(values: ArrayLike, name: str, count: int) -> tuple[float, ...]:
    """Return a kernel's `count` widths, given as many or as one for all."""
    array = as_array(values, name)
    found = [array.item()] * count if array.ndim == 0 else array.tolist()[:count]
    if array.ndim > 1 or len(found) < count or not all(abs(width) > _NARROWEST for width in found):
        raise InputError(f"{name} must be one number or {count}, and not zero, but is {values!r}")
    return tuple(found)


def reward(compat: ArrayLike, labels: int) -> float | np.ndarray:
    """Return `compat` as a reward. A number is one already; vectors and matrices are costs."""
    array = as_array(compat, "compat")
    if array.ndim == 0 and abs(array.item()) <= _LARGEST:
        return float(array)
    array = finite(array, "compat")
    if array.shape not in ((labels,), (labels, labels)):
        raise InputError(
            f"compat must be a number or have shape ({labels},) or ({labels}, {labels}), "
            f"not {array.shape}"
        )
    return (array + array.T) / -2


def finite(array: np.ndarray, name: str) -> Floats:
    """Return the array as float32, unless that holds NaN or infinity."""
    with np.errstate(over="ignore"):
        single = array.astype(np.float32, copy=False)
    is_finite = np.isfinite(single)
    if not is_finite.all():
        raise InputError(f"{name} must be finite in float32, but holds {array[~is_finite][0]}")
    return single


def logits(energy: np.ndarray) -> Floats:
    """Return minus the (M, N) energy, in an array of its own. An infinite energy bars a label."""
    negated, is_possible = streamed(energy.shape), np.zeros(energy.shape[1], bool)
    undefined_values = negate(np.ascontiguousarray(energy, np.float32), negated, is_possible)
    if undefined_values or not is_possible.all():
        undefined = ~np.isfinite(negated.max(axis=0))
        raise InputError(
            f"the unary energy is NaN, minus infinity, or infinite for every label at "
            f"{np.count_nonzero(undefined)} points, first in column {undefined.argmax()}"
        )
    return negated
