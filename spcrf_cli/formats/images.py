"""Open and encode images. What their values mean is for `spcrf._shared.colors` to say."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from spcrf._shared.colors import Colors, as_colors, bands_come_first
from spcrf._shared.errors import OpenQuestion
from spcrf._shared.limits import check_pixels
from spcrf_cli.errors import FileQuestion, naming, reading
from spcrf_cli.formats.arrays import NUMPY_EXTENSIONS, open_arrays, pick_array

TIFF_EXTENSIONS = (".tif", ".tiff")
PICTURE_EXTENSIONS = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm", ".pgm", *TIFF_EXTENSIONS)
IMAGE_EXTENSIONS = (*PICTURE_EXTENSIONS, *NUMPY_EXTENSIONS)

ORIENTATION = 274
UPRIGHT = 1
# For each EXIF orientation: whether to swap the axes, then the step along rows and along columns.
_TURNS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}

Image.MAX_IMAGE_PIXELS = None  # spcrf has limits of its own, which it checks from the header
warnings.filterwarnings("ignore", module=r"PIL\.")  # about metadata that does not matter here


@dataclass(frozen=True)
class ImageOptions:
    value_range: Any = None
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

    path: Path
    shape: tuple[int, ...]  # as stored, without the bands
    bands: int
    decode: Callable[[], np.ndarray]
    orientation: int = UPRIGHT
    nodata: float | None = None
    geo_tags: Sequence[tuple[Any, ...]] = ()

    def __post_init__(self) -> None:
        check_pixels(self.shape)

    @property
    def upright_shape(self) -> tuple[int, ...]:
        return self.shape[::-1] if _TURNS[self.orientation][0] else self.shape

    def is_seen_upright(
        self, exif: str | None, suits: Callable[[tuple[int, ...]], bool], question: str
    ) -> bool:
        """Tell whether a mask or scores, which `suits` some sizes, follow the orientation tag."""
        if self.orientation == UPRIGHT:
            return True
        if exif:
            return exif == "apply"
        as_stored = suits(self.shape)
        if as_stored and suits(self.upright_shape):
            raise FileQuestion(
                f"{self.path}: it has the EXIF orientation {self.orientation}, and {question}",
                "exif",
                ("apply", "ignore"),
            )
        return not as_stored

    def pixels(self, upright: bool) -> np.ndarray:
        """Return (*shape, B) values: as stored, or turned as the orientation tag says."""
        with reading(self.path, "an image"):
            pixels = self.decode().reshape(*self.shape, -1)
        swap, rows, columns = _TURNS[self.orientation if upright else UPRIGHT]
        return (pixels.swapaxes(0, 1) if swap else pixels)[::rows, ::columns]

    def colors(self, options: ImageOptions, upright: bool) -> Colors:
        with naming(self.path):
            return as_colors(
                self.pixels(upright),
                ndim=len(self.shape),
                value_range=options.value_range,
                bands=options.bands,
                nodata=self.nodata if options.nodata is None else options.nodata,
                bands_are_last=True,
            )


def open_image(path: Path, ndim: int = 2) -> ImageFile:
    """Read the header of an image or, if `ndim` is 3, of a volume."""
    with reading(path, "an image"):
        if path.suffix.lower() in NUMPY_EXTENSIONS:
            array = pick_array(open_arrays(path), remedy="save the image alone")
            return _from_array(path, array, ndim)
        if path.suffix.lower() in TIFF_EXTENSIONS:
            return _open_tiff(path, ndim)
        if ndim != 2:
            raise OpenQuestion(
                "a volume must be a .npy, .npz or TIFF file; leave out `spacing=`", "spacing"
            )
        with Image.open(path) as picture:
            # PNG's own getexif would decode every pixel, in case the tag comes after them.
            orientation = Image.Image.getexif(picture).get(ORIENTATION)
            return ImageFile(
                path,
                picture.size[::-1],
                len(picture.getbands()),
                partial(_decode_picture, path),
                orientation if orientation in _TURNS else UPRIGHT,
            )


def encode_image(
    pixels: np.ndarray, orientation: int = UPRIGHT, geo_tags: Sequence[tuple[Any, ...]] = ()
) -> tuple[bytes, str]:
    """Return (*shape, B) uint8 as a lossless file, and its extension: PNG where that fits."""
    file, bands = io.BytesIO(), pixels.shape[-1]
    pixels, is_flat = pixels[..., 0] if bands == 1 else pixels, pixels.ndim == 3
    if is_flat and bands in (1, 3):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        tag = b"" if orientation == UPRIGHT else exif
        Image.fromarray(pixels).save(file, "PNG", compress_level=1, exif=tag)
        return file.getvalue(), ".png"
    import tifffile

    tifffile.imwrite(
        file,
        pixels,
        photometric="minisblack",
        planarconfig="contig" if bands > 1 else None,
        compression="zlib",
        compressionargs={"level": 1},
        extratags=[*geo_tags, (ORIENTATION, "H", 1, orientation, True)],
        maxworkers=1,
    )
    return file.getvalue(), ".tif"


def _decode_picture(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        if picture.format == "PNG" and str(picture.tile[0].args).endswith(";16B"):
            import imagecodecs  # Pillow keeps only the high byte of 16-bit colour

            return imagecodecs.png_decode(path.read_bytes())
        if picture.mode in ("1", "P", "PA", "CMYK", "YCbCr"):
            return np.asarray(picture.convert("L" if picture.mode == "1" else "RGB"))
        return np.asarray(picture)


def _from_array(
    path: Path, array: Any, ndim: int, band_axis: int | None = None, **tags: Any
) -> ImageFile:
    """Describe an array. Unless told, its bands come last, or first if that axis is far shorter."""
    shape = list(array.shape)
    if len(shape) not in (ndim, ndim + 1) and shape[: -ndim - 1] != [1]:
        hint = "give `spacing=` with a number for each axis of a volume, or save it otherwise"
        raise OpenQuestion(
            f"its shape {tuple(shape)} is not {ndim} axes and the bands; {hint}", "spacing"
        )
    if len(shape) == ndim:
        return ImageFile(path, tuple(shape), 1, lambda: np.asarray(array), **tags)
    if band_axis is None:
        first = len(shape) - ndim - 1
        leads = bands_come_first(shape[first:]) or 4 * shape[first] <= min(shape[-2:])
        band_axis = first if leads else -1
    bands = shape.pop(band_axis)
    return ImageFile(
        path, tuple(shape[-ndim:]), bands, lambda: np.moveaxis(array[...], band_axis, -1), **tags
    )


def _open_tiff(path: Path, ndim: int) -> ImageFile:
    from spcrf_cli.formats.tiff import open_tiff

    tiff = open_tiff(path)
    if ndim == 2 and "Z" in tiff.axes:
        raise OpenQuestion("it is a stack of slices; for a volume, give `spacing=`", "spacing")
    image = _from_array(
        path,
        tiff.pixels,
        ndim,
        next((tiff.axes.index(axis) for axis in "SC" if axis in tiff.axes), None),
        orientation=tiff.orientation if ndim == 2 and tiff.orientation in _TURNS else UPRIGHT,
        nodata=tiff.nodata,
        geo_tags=tiff.geo_tags,
    )
    if tiff.photometric == "PALETTE" and tiff.colormap is not None:
        # Writers spread 8-bit colours over 16 bits in several ways, and some not at all.
        table = (tiff.colormap.T >> 8 if tiff.colormap.max() > 255 else tiff.colormap.T).astype("B")
        return replace(image, decode=lambda: table[image.decode()], nodata=None)
    if tiff.photometric == "SEPARATED" and image.bands == 4:
        return replace(image, decode=lambda: _from_cmyk(image.decode()))
    return image


def _from_cmyk(inks: np.ndarray) -> np.ndarray:
    light = 1 - inks / np.float32(np.iinfo(inks.dtype).max)
    return np.rint(255 * light[..., :3] * light[..., 3:]).astype(np.uint8)
