"""Gaussian filtering in any number of dimensions, in time linear in the number of points."""

import enum
import functools
import math
from collections.abc import Sequence

import numpy as np

from spcrf._compile.jit import kernel
from spcrf._shared.threads import cached_property
from spcrf._shared.typing import Bools, Floats
from spcrf.engine import chunks
from spcrf.engine.features import image_features
from spcrf.engine.filtering import FilterBank
from spcrf.engine.layout import BLOCK, Chunks, Plane, Planes, plane, planes, whole_blocks
from spcrf.engine.memory import aligned
from spcrf.engine.routes import Route, Terminal
from spcrf.engine.vertices import embed

# Position-only lattices depend on nothing but the image's size, so some are kept: a few of
# photographs, and many of crops, which come in all sizes.
_KEPT_LATTICES, _KEPT_PIXELS = 12, 300_000
_KEPT_CROPS, _CROP_PIXELS = 512, 64 * 64


class Normalization(enum.IntEnum):
    """Where a filter is divided by its response to all ones. The numbers are pydensecrf's."""

    NONE = 0
    BEFORE = 1
    AFTER = 2
    SYMMETRIC = 3


class Lattice:
    """The kernel ``exp(-|f_i - f_j|**2 / 2)`` over N points, on the permutohedral lattice.

    Once built it only gains cached normalisations, so threads may share it.

    Parameters
    ----------
    features : (d, N) float array
        Finite, and already divided by the kernel's widths.
    valid : (N,) bool array, optional
        The other points neither send nor receive.
    """

    def __init__(self, features: np.ndarray, valid: Bools | None = None) -> None:
        points, padded = features.shape[1], planes(*features.shape)
        padded[:, :points] = features
        self._build(padded, points, valid)

    @classmethod
    def for_image(
        cls,
        shape: Sequence[int],
        sigmas: Sequence[float],
        colors: np.ndarray | None = None,
        color_sigmas: float | Sequence[float] | None = None,
        valid: Bools | None = None,
        origin: Sequence[int] | None = None,
    ) -> "Lattice":
        """Build the lattice of an image's positions and, if given, its colours.

        Parameters
        ----------
        shape, sigmas : sequences
            The size and the kernel's width along each axis, in array order.
        colors : (*shape, B) array, optional
        color_sigmas : number, or one for each band
        valid : (*shape) bool array, optional
        origin : sequence of int, optional
            The position of the first pixel.
        """
        points = math.prod(shape)
        if colors is None and valid is None and not any(origin or ()) and points <= _KEPT_PIXELS:
            kept = _crop_lattice if points <= _CROP_PIXELS else _photograph_lattice
            return kept(tuple(shape), tuple(sigmas))
        features = image_features(shape, sigmas, colors, color_sigmas, origin)
        return _from_planes(features, points, None if valid is None else valid.ravel())

    def _build(self, features: Planes, points: int, valid: Bools | None) -> None:
        # pydensecrf pads to a multiple of four with points at the origin. Their vertices relay
        # the blur, so ours must too; further padding and invalid points must add no vertex.
        stand_in = features[:, 0 if valid is None else int(valid.argmax()), None].copy()
        features[:, points + -points % 4 :] = stand_in
        if valid is not None:
            np.copyto(features[:, :points], stand_in, where=~valid)
        self.points = points
        self._vertices, self._weights, self._axes, self._size = embed(features, points)
        self._weights[-1, :, (points - 1) % BLOCK + 1 :] = 0
        if valid is not None:
            self._weights *= np.resize(valid, (len(self._weights), 1, BLOCK))
        self._terminals: dict[float, Terminal] = {}

    @property
    def nbytes(self) -> int:
        """The memory that the lattice holds."""
        scales = [terminal.scales for terminal in self._terminals.values()]
        arrays = self._vertices, self._weights, self._axes, *scales
        return sum(array.nbytes for array in arrays)

    def filter(
        self,
        values: np.ndarray,
        normalization: Normalization = Normalization.NONE,
        transpose: bool = False,
    ) -> Floats:
        """Apply the kernel, or its transpose, to each row of (K, N) values. Returns float32."""
        if values.shape[1:] != (self.points,):  # The kernels would run past their buffers.
            raise ValueError(f"the lattice has {self.points} points, but the values {values.shape}")
        packed = chunks.pack(values)
        self.filter_chunks(packed, normalization, transpose)
        return chunks.unpack(packed, np.arange(len(values)), aligned(values.shape))

    def filter_chunks(
        self, values: Chunks, normalization: Normalization, transpose: bool = False
    ) -> None:
        """Filter values that are already laid out as `chunks`, in place."""
        route = self.route(normalization)
        bank = FilterBank([route.transposed() if transpose else route], values.shape[2])
        bank.filter(values, values)

    def route(
        self, normalization: Normalization, gain: float = 1.0, matrix: Floats | None = None
    ) -> Route:
        """Describe the normalised filter to the kernels."""
        source, target = map(self._terminal, DENSITY_POWERS[normalization])
        return self._route(source, target, gain, matrix)

    @cached_property
    def peak_density(self) -> float:
        """The largest response to all ones."""
        return float(self._density()[: self.points].max())

    def _route(
        self, source: Terminal, target: Terminal, gain: float = 1.0, matrix: Floats | None = None
    ) -> Route:
        blur_gain = 1 + 2.0 ** (1 - len(self._axes))
        return Route(source, self._axes, target, self._size, gain / blur_gain, matrix)

    def _unscaled(self) -> Terminal:
        ones = plane(self.points)
        ones.fill(1)
        return Terminal(self._vertices, self._weights, ones)

    def _density(self) -> Plane:
        """Return the response to all ones."""
        unscaled, density = self._unscaled(), plane(self.points)
        as_chunks = None, slice(whole_blocks(self.points)), None
        bank = FilterBank([self._route(unscaled, unscaled)], 1)
        bank.filter(unscaled.scales[as_chunks], density[as_chunks])
        return density

    def _terminal(self, power: float) -> Terminal:
        """Return the tables, with the density to the power of minus `power` as the scales."""
        if power not in self._terminals:
            if power:
                scales = self._density()
                _invert(scales[: self.points], power < 1)
                self._terminals[power] = Terminal(self._vertices, self._weights, scales)
            else:
                self._terminals[power] = self._unscaled()
        return self._terminals[power]


@kernel
def _invert(density: Floats, takes_root: bool) -> None:
    for point in range(len(density)):
        value = density[point] + np.float32(1e-20)
        density[point] = np.float32(1) / (np.sqrt(value) if takes_root else value)


DENSITY_POWERS = {
    Normalization.NONE: (0, 0),
    Normalization.BEFORE: (1, 0),
    Normalization.AFTER: (0, 1),
    Normalization.SYMMETRIC: (0.5, 0.5),
}


def _from_planes(features: Planes, points: int, valid: Bools | None = None) -> Lattice:
    """Build a lattice without the copy that its constructor makes."""
    lattice = Lattice.__new__(Lattice)
    lattice._build(features, points, valid)
    return lattice


def _position_lattice(shape: tuple[int, ...], sigmas: tuple[float, ...]) -> Lattice:
    return _from_planes(image_features(shape, sigmas), math.prod(shape))


_photograph_lattice = functools.lru_cache(_KEPT_LATTICES)(_position_lattice)
_crop_lattice = functools.lru_cache(_KEPT_CROPS)(_position_lattice)
