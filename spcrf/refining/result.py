"""What `spcrf.refine` returns, and how the marginals of its tiles are put together."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from spcrf._shared.arrays import release_pages, row_slabs
from spcrf._shared.threads import cached_property
from spcrf._shared.typing import Bools, Device, Integers
from spcrf.backends.backend import Solution
from spcrf.refining.tiling import Tile


@dataclass(eq=False)
class Refinement:
    """The result of `spcrf.refine`.

    For a batch, each array has a first axis for the images. For CUDA tensors, each is a tensor on
    their device.

    Attributes
    ----------
    labels : (*shape) uint8, or uint16 past 256 classes
        Class ids. Nodata pixels hold the type's largest value, which is then never a class.
    valid : (*shape) bool or None
        False at nodata pixels; None when there are none.
    classes : int
    is_batch : bool
    """

    labels: Integers
    valid: Bools | None
    classes: int
    _probabilities: Callable[[], np.ndarray] = field(repr=False)
    _detachers: Sequence[Callable[[], None]] = field(default=(), repr=False)
    is_batch: bool = False

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The (C, *shape) float32 marginals, zero at nodata pixels.

        They are computed on first use. For a large image this repeats the inference, which
        ``out=`` avoids.
        """
        probabilities = self._probabilities()
        # This lets go of the scores and lattices, and still answers a thread that is close behind.
        self._probabilities = functools.partial(_itself, probabilities)
        self._detachers = ()
        return probabilities

    def detached(self) -> "Refinement":
        """Copy whatever `probabilities` would read from the caller's arrays, and return this."""
        for detach in self._detachers:
            detach()
        self._detachers = ()
        return self

    def to(self, device: Device) -> "Refinement":
        """Return the result as tensors on a device. With None, it stays as it is."""
        if device is None:
            return self
        import torch

        def move(array: np.ndarray | None) -> Any:
            return None if array is None else torch.as_tensor(array, device=device)

        moved = move(self.labels), move(self.valid), self.classes
        return Refinement(*moved, lambda: move(self.probabilities), is_batch=self.is_batch)

    def __getstate__(self) -> dict[str, object]:
        """Let a result cross to another process without the scores and lattices behind it."""
        self.probabilities  # noqa: B018
        return vars(self)


def _itself(array: np.ndarray) -> np.ndarray:
    return array


@dataclass(frozen=True, eq=False)
class Canvas:
    """The whole image, onto which tiles are pasted. `ids` is the class of each solved plane.

    With a `device`, probabilities that need no pasting stay there.
    """

    shape: tuple[int, ...]
    valid: Bools | None
    ids: Integers
    classes: int
    device: Device = None

    @property
    def _has_every_class(self) -> bool:
        return len(self.ids) == self.classes

    def blank_labels(self) -> np.ndarray:
        """Return labels that are void everywhere."""
        dtype = np.min_scalar_type(self.classes - 1 if self.valid is None else self.classes)
        return np.full(self.shape, np.iinfo(dtype).max, dtype)

    def paste_labels(self, tile: Tile, planes: Integers, labels: Integers) -> None:
        found = planes[tile.core_in_window]
        if not self._has_every_class:
            found = self.ids.astype(labels.dtype)[found]
        where = self.valid is None or self.valid[tile.core]
        np.copyto(labels[tile.core], found, "unsafe", where)

    def clear(self, probabilities: np.ndarray, always: bool = False) -> None:
        """Zero a caller's array: `always`, or if tiles will not cover all of it."""
        if always or self.valid is not None or not self._has_every_class:
            for plane in probabilities:
                for rows in row_slabs(plane):
                    plane[rows] = 0
                release_pages(probabilities)

    def paste_probabilities(self, tile: Tile, solution: Solution, out: np.ndarray) -> None:
        where = self.valid is None or self.valid[tile.core]
        for label, plane in zip(self.ids, solution.probabilities, strict=True):
            np.copyto(out[label][tile.core], plane[tile.core_in_window], where=where)
            release_pages(out)

    def blank_probabilities(self) -> np.ndarray:
        return np.zeros((self.classes, *self.shape), np.float32)

    def assemble(self, solved: Sequence[tuple[Tile, Solution]]) -> np.ndarray:
        """Return the whole image's probabilities, from those of all its tiles."""
        if len(solved) == 1 and self.valid is None and self._has_every_class:
            whole = solved[0][1]
            return whole.probabilities if self.device is None else cast(Any, whole).on_device()
        out = self.blank_probabilities()
        for tile, solution in solved:
            self.paste_probabilities(tile, solution, out)
        return out
