"""Rasters as images, and back. What their values mean is for `as_colors` to say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spcrf._shared.arrays import Shape
from spcrf._shared.colors import Colors, as_colors, bands_come_first
from spcrf._shared.errors import OpenQuestion
from spcrf._shared.limits import check_pixels
from spcrf._shared.typing import Bytes, ValueRange
from spcrf_cli.datasets.scans import aligned
from spcrf_cli.errors import FileError, FileQuestion, naming
from spcrf_cli.formats import PNG, TIFF, Use, format_of, open_raster
from spcrf_cli.formats.raster import UPRIGHT, Raster

# The EXIF orientations that swap the axes, and that then reverse the rows, and the columns.
_SWAPS, _FLIPS = (5, 6, 7, 8), ((3, 4, 7, 8), (2, 3, 6, 7))


@dataclass(frozen=True)
class ImageOptions:
    value_range: ValueRange | None = None
    bands: Sequence[int] | None = None
    nodata: float | None = None
    exif: str | None = None
    spacing: Sequence[float] | None = None

    @property
    def ndim(self) -> int:
        return len(self.spacing) if self.spacing else 2


@dataclass(frozen=True)
class ImageFile:
    """An image of which only the header has been read."""

    raster: Raster
    shape: Shape  # as stored, without the bands
    band_axis: int | None
    others: tuple["ImageFile", ...] = ()  # with further bands

    @property
    def bands(self) -> int:
        """How many `pixels` has."""
        return len(self.units)

    @property
    def units(self) -> list[int]:
        """For each band, a number that it shares with those in the same unit."""
        count = 1 if self.band_axis is None else self.raster.shape[self.band_axis]
        if self.raster.palette is not None or self.raster.color_model == "CMYK":
            count = 3
        units = list(range(count)) if self.raster.own_units else [0] * count
        for other in self.others:
            units += [units[-1] + 1 + unit for unit in other.units]
        return units

    def shown(self, colors: Colors) -> Bytes:
        """Return the values to draw. Bands in several units are no colours, so only the first."""
        is_rgb = len(set(self.units[:3])) == 1
        return colors.values if is_rgb else colors.values[..., :1]

    def spacing(self, options: ImageOptions) -> Sequence[float] | None:
        return chosen_spacing(self.raster, options.spacing)

    @property
    def orientation(self) -> int:
        tag = self.raster.orientation
        return tag if len(self.shape) == 2 and tag in range(1, 9) else UPRIGHT

    @property
    def nodata(self) -> float | None:
        """The value in `pixels` that stands for no data."""
        return self.raster.nodata if self.raster.palette is None else None

    @property
    def upright_shape(self) -> Shape:
        return self.shape[::-1] if self.orientation in _SWAPS else self.shape

    def is_seen_upright(
        self, exif: str | None, suits: Callable[[Shape], bool], question: str
    ) -> bool:
        """Tell whether a mask or scores, which `suits` some sizes, follow the orientation tag."""
        if self.orientation == UPRIGHT:
            return True
        if exif:
            return exif == "apply"
        as_stored = suits(self.shape)
        if as_stored and suits(self.upright_shape):
            cause = f"{self.raster.path}: it has the EXIF orientation {self.orientation}"
            raise FileQuestion(f"{cause}, and {question}", "exif", ("apply", "ignore"))
        return not as_stored

    def pixels(self, upright: bool, with_alpha: bool = False) -> np.ndarray:
        """Return (*shape, B) values, turned if asked. They are masked where the file has no data.

        `with_alpha` makes any alpha the last band, in place of a mask.
        """
        if self.others:
            files = replace(self, others=()), *self.others
            return np.ma.concatenate([each.pixels(upright) for each in files], axis=-1)
        raster, pixels = self.raster, self.raster.array[...]
        alpha = raster.alpha if with_alpha else None
        gaps = [plane[...] == 0 for plane in raster.masks if plane is not alpha]
        if self.band_axis is not None:
            pixels = np.moveaxis(pixels, self.band_axis, -1)
        if raster.palette is not None:
            if raster.nodata is not None:
                gaps.append(pixels == raster.nodata)
            pixels = raster.palette.take(pixels, axis=0, mode="clip")
        elif raster.color_model == "CMYK":
            light = 1 - pixels / np.float32(np.iinfo(pixels.dtype).max)
            pixels = np.rint(255 * light[..., :3] * light[..., 3:4]).astype(np.uint8)
        elif pixels.dtype == bool and Use.PICTURE in format_of(raster.path).uses:
            pixels = pixels * np.uint8(255)
        pixels = pixels.reshape(*self.shape, -1)
        if alpha is not None:
            pixels = np.concatenate([pixels, alpha[...].reshape(*self.shape, 1)], axis=-1)
        if gaps and (mask := np.any(gaps, axis=0)).any():
            mask = np.broadcast_to(mask.reshape(*self.shape, 1), pixels.shape)
            pixels = np.ma.masked_array(pixels, mask)
        turn = self.orientation if upright else UPRIGHT
        rows, columns = (-1 if turn in flips else 1 for flips in _FLIPS)
        return (pixels.swapaxes(0, 1) if turn in _SWAPS else pixels)[::rows, ::columns]

    def colors(self, options: ImageOptions, upright: bool) -> Colors:
        with naming(self.raster.path):
            return as_colors(
                self.pixels(upright, with_alpha=self.bands in (options.bands or ())),
                ndim=len(self.shape),
                value_range=options.value_range,
                bands=options.bands,
                nodata=self.nodata if options.nodata is None else options.nodata,
                bands_are_last=True,
                units=self.units if any(self.units) else None,
            )


def chosen_spacing(raster: Raster, given: Sequence[float] | None) -> Sequence[float] | None:
    """Return the spacing that the user gives, less the thickness of a lone slice, or the file's."""
    if not (given and raster.spacing):
        return given or raster.spacing
    if len(given) < len(raster.spacing):
        raise FileQuestion(f"{raster.path}: it is a volume; leave out `spacing=`", "spacing")
    return given[-len(raster.spacing) :]


def open_bands(paths: Sequence[Path], ndim: int = 2, like: Raster | None = None) -> ImageFile:
    """Read the headers of an image whose bands are in one file or several."""
    first = open_image(paths[0], ndim, like)
    others = [open_image(path, ndim, like or first.raster) for path in paths[1:]]
    for other in others:
        if other.shape != first.shape:
            raise FileError(
                f"{other.raster.path}: its shape is {other.shape} but that of {paths[0]} is "
                f"{first.shape}; resample an image's bands to one grid, or pick one with --suffix"
            )
    return replace(first, others=tuple(others))


def open_image(path: Path, ndim: int = 2, like: Raster | None = None) -> ImageFile:
    """Read the header of an image or, if `ndim` is 3 or the file says so, of a volume.

    Its axes are turned to those of the raster that it is `like`.
    """
    raster = open_raster(path, "an image")
    with naming(path):
        raster = aligned(raster, like)
        ndim = len(raster.spacing) if raster.spacing else ndim
        band_axis = _band_axis(raster, ndim)
        shape = [side for axis, side in enumerate(raster.shape) if axis != band_axis][-ndim:]
        check_pixels(shape)
    return ImageFile(raster, tuple(shape), band_axis)


def _band_axis(raster: Raster, ndim: int) -> int | None:
    shape, first = raster.shape, len(raster.shape) - ndim - 1
    if ndim == 3 and Use.PICTURE in format_of(raster.path).uses:
        raise OpenQuestion("a picture is no volume; leave out `spacing=`", "spacing")
    if ndim == 2 and "Z" in raster.axes:
        raise OpenQuestion("it is a stack of slices; for a volume, give `spacing=`", "spacing")
    if first not in (-1, 0) and shape[: -ndim - 1] != (1,):
        hint = "give `spacing=` with a number for each axis of a volume, or save it otherwise"
        raise OpenQuestion(f"its shape {shape} is not {ndim} axes and the bands; {hint}", "spacing")
    if first == -1:
        return None
    if named := [raster.axes.index(axis) for axis in "SC" if axis in raster.axes]:
        return named[0]
    return first if bands_come_first(shape[first:]) else len(shape) - 1


def encode_image(
    pixels: Bytes, orientation: int = UPRIGHT, like: Raster | None = None
) -> tuple[bytes, str]:
    """Return (*shape, B) values as a lossless file, and its extension: PNG where that fits."""
    if like and like.scan:
        return _scan_file(np.moveaxis(pixels, -1, 0), like)
    axes, bands = "ZYX"[1 - pixels.ndim :], pixels.shape[-1]
    array, axes = (pixels[..., 0], axes) if bands == 1 else (pixels, f"{axes}S")
    owner = PNG if pixels.ndim == 3 and bands in (1, 3) else TIFF
    place = like.place if like else None
    return owner.file(Raster(array, axes, place=place, orientation=orientation))


def array_file(values: np.ndarray, like: Raster) -> tuple[bytes | np.ndarray, str]:
    """Return ([C,] *size) values for a .npy file, or as a scan if `like` is one."""
    if not like.scan:
        return values, ".npy"
    return _scan_file(values, like)


def _scan_file(values: np.ndarray, like: Raster) -> tuple[bytes, str]:
    has_bands = values.ndim > len(like.size) and len(values) > 1
    axes = "C" * has_bands + "ZYX"[-len(like.size) :]
    return format_of(like.path).file(Raster(values, axes, place=like.place))
