"""Stand-ins for pydensecrf's Eigen wrappers: float32 arrays under the same names."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from spcrf._shared.arrays import as_array
from spcrf._shared.errors import InputError

__all__ = ["MatrixXf", "VectorXf", "matrixXf", "vectorXf"]


class _Buffer(np.ndarray):
    """An array whose name does not pass to what is computed from it."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def argmax(self, *args: Any, **keywords: Any) -> Any:
        return np.asarray(self).argmax(*args, **keywords)


class VectorXf(_Buffer):
    """A float32 vector. ``VectorXf()`` is empty."""

    def __new__(cls) -> Self:
        return super().__new__(cls, (0,), np.float32)


class MatrixXf(_Buffer):
    """A float32 matrix. ``MatrixXf()`` is empty."""

    def __new__(cls) -> Self:
        return super().__new__(cls, (0, 0), np.float32)


def vectorXf(arr: ArrayLike) -> VectorXf:
    """Copy a 1-D array."""
    return _copy(arr, 1).view(VectorXf)


def matrixXf(arr: ArrayLike) -> MatrixXf:
    """Copy a 2-D array."""
    return _copy(arr, 2).view(MatrixXf)


def _copy(values: ArrayLike, ndim: int) -> np.ndarray:
    if values is None:
        raise TypeError("arr must be an array, not None")
    array = as_array(values, "arr")
    if array.ndim != ndim:
        raise InputError(f"arr must be {ndim}-D, not of shape {array.shape}")
    return np.array(array, np.float32, order="C")
