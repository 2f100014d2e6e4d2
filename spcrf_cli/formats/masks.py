"""Read and encode masks: one class id for each pixel."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.limits import check_pixels
from spcrf.metrics.labels import UNLABELLED, as_labels, void_for
from spcrf_cli.errors import reading
from spcrf_cli.formats.arrays import ARRAY_EXTENSIONS, open_arrays, pick_array
from spcrf_cli.formats.images import IMAGE_EXTENSIONS, TIFF_EXTENSIONS
from spcrf_cli.formats.palette import PALETTE

MASK_FORMATS = ("palette", "grey", "binary", "tiff")
MASK_SUFFIXES = (*IMAGE_EXTENSIONS, ".gif")

ZLIB_RUN_LENGTH = 3  # on masks, four times as fast as the default strategy and nearly as small


def read_mask(path: Path, colors: np.ndarray | None = None) -> np.ndarray:
    """Return the class ids in a file, as (H, W) or (D, H, W) integers.

    A palette image gives its indices. An RGB image needs `colors`, the (C, 3) colours of the
    classes; pixels of any other colour come out as `UNLABELLED`.
    """
    suffix = path.suffix.lower()
    with reading(path, "a mask"):
        if suffix in ARRAY_EXTENSIONS:
            return as_labels(pick_array(open_arrays(path), remedy="save the mask alone"))
        decode = _read_tiff if suffix in TIFF_EXTENSIONS else _read_picture
        return as_labels(decode(path, colors))


def check_mask_format(mask_format: str | None, ndim: int, classes: int) -> None:
    """Refuse a format that cannot hold the mask."""
    if ndim != 2 and mask_format not in (None, "tiff"):
        raise InputError('a PNG cannot hold a volume; give `mask_format="tiff"`')
    if mask_format == "binary" and classes > 2:
        raise InputError(f'{classes} classes are not binary; give `mask_format="palette"`')


def mask_file(
    labels: np.ndarray,
    classes: int,
    mask_format: str | None,
    valid: np.ndarray | None,
    geo_tags: Sequence[tuple[Any, ...]],
) -> tuple[bytes, str]:
    """Return an encoded mask and its extension. The default is PNG, if that loses nothing."""
    mask_format = mask_format or ("tiff" if geo_tags or labels.ndim == 3 else "palette")
    content = encode_mask(labels, classes, mask_format, valid=valid, tiff_tags=geo_tags)
    return content, ".tif" if mask_format == "tiff" else ".png"


def encode_mask(
    labels: np.ndarray,
    classes: int,
    mask_format: str = "palette",
    *,
    valid: np.ndarray | None = None,
    tiff_tags: Sequence[tuple[Any, ...]] = (),
) -> bytes:
    """Return the bytes of a mask file: a TIFF for the format "tiff", otherwise a PNG.

    Parameters
    ----------
    labels : (H, W) integers, or (D, H, W) for a TIFF
    classes : int
        How many classes there are, which decides between 8 and 16 bits.
    mask_format : one of `MASK_FORMATS`
    valid : bool array like `labels`, optional
        Other pixels are written as void: 255, 65535 in a 16-bit file, 0 in a binary one.
    tiff_tags : tuples as tifffile's ``extratags``
        Georeferencing to carry over.
    """
    check_mask_format(mask_format, labels.ndim, classes)
    if mask_format == "binary":
        foreground = labels > 0 if valid is None else (labels > 0) & valid
        return _encode_png(foreground * np.uint8(255))

    void = None if valid is None else void_for(classes)
    ids = labels.astype(np.min_scalar_type(void or classes - 1))
    if valid is not None:
        ids[~valid] = void
    if mask_format == "tiff":
        return _encode_tiff(ids, void, tiff_tags)
    return _encode_png(ids, palette=mask_format == "palette" and ids.dtype == np.uint8)


def _encode_png(ids: np.ndarray, palette: bool = False) -> bytes:
    picture = Image.fromarray(ids)
    if palette:
        picture.putpalette(PALETTE.tobytes())
    file = io.BytesIO()
    picture.save(file, "PNG", compress_type=ZLIB_RUN_LENGTH)
    return file.getvalue()


def _encode_tiff(ids: np.ndarray, void: int | None, tags: Sequence[tuple[Any, ...]]) -> bytes:
    import tifffile

    from spcrf_cli.formats.tiff import GDAL_NODATA

    tags = [tag for tag in tags if tag[0] != GDAL_NODATA]  # the image's nodata is not the mask's
    if void is not None:
        tags.append((GDAL_NODATA, "s", 0, str(void), True))
    has_palette = ids.dtype == np.uint8 and ids.ndim == 2
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        ids,
        photometric="palette" if has_palette else "minisblack",
        colormap=PALETTE.T.astype(np.uint16) * 257 if has_palette else None,
        compression="zlib",
        compressionargs={"level": 1},
        extratags=tags,
        maxworkers=1,
    )
    return file.getvalue()


def _read_tiff(path: Path, colors: np.ndarray | None) -> np.ndarray:
    from spcrf_cli.formats.tiff import open_tiff

    tiff = open_tiff(path)
    check_pixels(
        [side for side, axis in zip(tiff.pixels.shape, tiff.axes, strict=True) if axis != "S"]
    )
    values = tiff.pixels[...]
    if tiff.photometric == "RGB" and tiff.axes == "YXS":
        return _from_rgb(values[..., :3], colors)
    # A GIS marks the pixels outside the survey so. Class 0 is too often tagged by accident.
    if tiff.nodata not in (None, 0, 255):
        is_nodata = np.isnan(values) if np.isnan(tiff.nodata) else values == tiff.nodata
        return np.where(is_nodata, np.int8(UNLABELLED), values)
    return values


def _read_picture(path: Path, colors: np.ndarray | None) -> np.ndarray:
    with Image.open(path) as picture:
        check_pixels(picture.size[::-1])
        if picture.format == "JPEG":
            return _from_jpeg(np.asarray(picture.convert("L")))
        values = np.asarray(picture)
        if picture.mode == "P":
            return _from_palette(values, np.reshape(picture.getpalette() or [], (-1, 3)), colors)
    if values.ndim == 2:
        return values
    return values[..., 0] if values.shape[-1] == 2 else _from_rgb(values[..., :3], colors)


def _from_jpeg(grey: np.ndarray) -> np.ndarray:
    """Recover a black and white mask from JPEG's ringing, which destroys any other ids."""
    is_clear = (grey < 64) | (grey > 191)
    if is_clear.mean() < 0.99 or 0 < grey.max() < 128:
        raise InputError("it is a JPEG, whose compression changes class ids; save masks as PNG")
    return (grey > 127) * np.uint8(255)


def _from_palette(
    indices: np.ndarray, palette: np.ndarray, colors: np.ndarray | None
) -> np.ndarray:
    """Go by colour where an editor or optimiser has reordered the classes' own colours."""
    if colors is None:
        if palette[:1].sum() == 3 * 255 and not palette[1:].any():
            raise OpenQuestion(
                "its palette is white and then black, so either may be class 0; "
                "give `classes=` a file with a line 'name R G B' for each class",
                "classes",
            )
        return indices
    if np.array_equal(palette, PALETTE[: len(palette)]) or indices.max() >= len(palette):
        return indices
    ids = _look_up(palette, colors)
    used = np.flatnonzero(np.bincount(indices.ravel()))
    is_foreign = (ids[used] == UNLABELLED) & palette[used].any(axis=1) & (used != 255)
    return indices if is_foreign.any() else ids[indices]


def _from_rgb(rgb: np.ndarray, colors: np.ndarray | None) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    if colors is None:
        if is_grey:
            return red
        raise OpenQuestion(
            "it is a colour picture, not class ids; give `classes=` a file with a line "
            "'name R G B' for each class",
            "classes",
        )
    ids = _look_up(rgb, colors)
    if is_grey and red[ids == UNLABELLED].any():  # ids, saved three times over
        return red
    return ids


def _look_up(rgb: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Return the row of `colors` that each colour equals, or UNLABELLED."""
    known, ids = np.unique(_pack(colors), return_index=True)
    packed = _pack(rgb).ravel()
    starts = np.flatnonzero(np.append(True, packed[1:] != packed[:-1]))  # one search for each run
    places = np.searchsorted(known, packed[starts]).clip(max=len(known) - 1)
    found = np.where(known[places] == packed[starts], ids[places], UNLABELLED)
    found = found.astype(np.min_scalar_type(-len(colors)))
    return np.repeat(found, np.diff(starts, append=packed.size)).reshape(rgb.shape[:-1])


def _pack(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = (rgb[..., band].astype(np.int32) for band in range(3))
    return red << 16 | green << 8 | blue
