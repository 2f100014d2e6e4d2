"""What `spcrf.refine_instances` returns."""

import functools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from spcrf._shared.arrays import Shape
from spcrf._shared.typing import Bools, Integers
from spcrf.instances.patches import Patch


@dataclass(frozen=True, eq=False)
class Instances:
    """The refined masks of one image, in the order in which they were given.

    Each is stored within its box. Indexing and iterating give one (H, W) bool mask at a time.

    Attributes
    ----------
    image_shape : (H, W)
    masks : (N, H, W) bool
        Made on first use.
    boxes : (N, 4) integers
        Left, top, right and bottom, so that a mask lies in ``[top:bottom, left:right]``.
    areas : (N,) integers
    """

    image_shape: Shape
    patches: Sequence[Patch] = field(repr=False)

    @functools.cached_property
    def masks(self) -> Bools:
        masks = np.zeros((len(self), *self.image_shape), bool)
        for mask, patch in zip(masks, self.patches, strict=True):
            mask[patch.box] = patch.inside
        return masks

    @property
    def boxes(self) -> Integers:
        return np.array([patch.corners for patch in self.patches], int).reshape(-1, 4)

    @property
    def areas(self) -> Integers:
        return np.array([patch.area for patch in self.patches], int)

    def __len__(self) -> int:
        return len(self.patches)

    def __getitem__(self, index: int) -> Bools:
        return self.patches[operator.index(index)].on(self.image_shape)

    def __iter__(self) -> Iterator[Bools]:
        return (patch.on(self.image_shape) for patch in self.patches)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.masks, dtype, copy=copy)
