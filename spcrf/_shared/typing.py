"""Names for the arrays that the library passes around. Docstrings give their shapes."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import torch

Bools: TypeAlias = NDArray[np.bool_]
Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer]

FilePath: TypeAlias = str | os.PathLike[str]
Device: TypeAlias = "torch.device | None"
"""A GPU, or None for main memory."""


class Sliceable(Protocol):
    """An array that may stay elsewhere until it is sliced, such as an HDF5 dataset."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: tuple[slice, ...], /) -> np.ndarray: ...


class Picture(Protocol):
    """A Pillow image."""

    @property
    def __array_interface__(self) -> Mapping[str, Any]: ...


ImageLike: TypeAlias = ArrayLike | Picture
"""Pixels as a caller has them: an array, a tensor or a Pillow image. Masks and segments too."""

ScoresLike: TypeAlias = ImageLike | Sliceable | Mapping[Any, Any]
"""Scores as a caller has them, which may also be read by window, or be activation maps by name."""

ValueRange: TypeAlias = Sequence[float] | Sequence[Sequence[float]] | np.ndarray
"""The values that count as 0 and 255: one pair, or a pair for each band."""
