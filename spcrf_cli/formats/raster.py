"""What every format opens a file as, and encodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from spcrf._shared.arrays import Shape
from spcrf._shared.typing import Bytes, Doubles
from spcrf_cli.formats.windows import FileArray

UPRIGHT = 1
ORIENTATION_TAG = 274  # in EXIF and in TIFF
PATIENT = "RAS"  # a scan's coordinates: millimetres to the right, the front and the top


class Place(NamedTuple):
    """Where a raster lies in the world."""

    affine: Doubles | None  # to the world from (column, row, 1), where pixels' corners are whole
    crs: str | None = None  # as WKT, or `PATIENT`
    extras: Mapping[str, object] = {}  # what only its own format understands
    rivals: tuple[Doubles, ...] = ()  # the affines that other programs take from the same file


@dataclass(frozen=True, eq=False)
class Raster:
    """Values as they are stored, and what their file says about them."""

    array: np.ndarray | FileArray
    axes: str = ""  # if known, a letter each: Z, Y and X for space, S or C for bands
    spacing: tuple[float, ...] | None = None  # along each axis of space, if the file says
    place: Place | None = None
    orientation: int = UPRIGHT  # as in EXIF
    fit: str | None = None  # how scores lie on their image, if the format implies it
    nodata: float | None = None
    valid: np.ndarray | FileArray | None = None  # a mask band: zero where there is no data
    alpha: np.ndarray | FileArray | None = None  # zero where transparent; no part of `array`
    palette: Bytes | None = None  # (N, 3) colours, which the values index
    color_model: Literal["RGB", "CMYK"] | None = None
    is_lossy: bool = False
    own_units: bool = False  # whether each band is another measurement, and not a colour
    regions: tuple[int, ...] = ()  # each band's class, where none is for the background
    path: Path = Path()

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def size(self) -> Shape:
        """The shape without the bands, as far as the file says which those are."""
        if self.spacing:
            return self.shape[-len(self.spacing) :]
        return tuple(side for axis, side in enumerate(self.shape) if axis != self.axes.find("S"))

    @property
    def scan(self) -> Place | None:
        """Its place in the patient, if it is a scan. A flat scan's affine has three axes too."""
        return self.place if self.place and self.place.crs == PATIENT else None

    @property
    def masks(self) -> list[np.ndarray | FileArray]:
        """The planes that are zero where there is no data."""
        return [plane for plane in (self.valid, self.alpha) if plane is not None]

    def with_alpha(self) -> "Raster":
        """Set the last band apart as alpha."""
        assert isinstance(self.array, FileArray)
        band = self.shape[self.axes.index("S")] - 1
        rest = slice(band) if band > 1 else 0
        array, alpha = (
            self.array.view(tuple(part if axis == "S" else slice(None) for axis in self.axes))
            for part in (rest, band)
        )
        axes = self.axes if band > 1 else self.axes.replace("S", "")
        return replace(self, array=array, axes=axes, alpha=alpha)

    @property
    def void(self) -> float | None:
        """The nodata value of a label map. A 0 is too often inherited from the image to count."""
        return self.nodata or None


def as_scan(voxels: FileArray, place: Place, spacing: Sequence[float]) -> Raster:
    """Return (C, Z, Y, X) voxels without a lone band's axis, and flat if they are one slice."""
    bands, *sides = voxels.shape
    flat = [sides.index(1)] if 1 in sides else []
    kept = [axis for axis in range(3) if axis not in flat]
    columns = [*(2 - axis for axis in reversed(flat + kept)), 3]  # a lone slice's axis goes last
    affine = None if place.affine is None else place.affine[:, columns]
    place = place._replace(affine=affine, rivals=tuple(each[:, columns] for each in place.rivals))
    index: list[int | slice] = [0 if axis in flat else slice(None) for axis in range(3)]
    array = voxels.view((slice(None) if bands > 1 else 0, *index))
    axes = "C" * (bands > 1) + "ZYX"[len(flat) :]
    return Raster(array, axes, tuple(spacing[axis] for axis in kept), place)


def from_centres(affine: Doubles) -> Doubles:
    """Turn an affine whose voxels' centres are whole, as scans state theirs, into a `Place`'s."""
    return np.column_stack([affine[:, :3], affine @ (-0.5, -0.5, -0.5, 1)])


def as_8_bit(colors: np.ndarray) -> Bytes:
    """Writers spread 8-bit colours over 16 bits in several ways, and some not at all."""
    return (colors // 256 if colors.max() > 255 else colors).astype(np.uint8, copy=False)
