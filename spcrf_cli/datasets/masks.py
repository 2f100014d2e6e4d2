"""Read and encode masks: one class id for each pixel."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.limits import check_pixels
from spcrf._shared.typing import Bools, Bytes, Integers
from spcrf.metrics.labels import UNLABELLED, as_labels, void_for
from spcrf_cli.errors import naming
from spcrf_cli.formats import PNG, TIFF, Use, format_of, open_raster
from spcrf_cli.formats.palette import PALETTE
from spcrf_cli.formats.raster import Raster, as_8_bit

MASK_FORMATS = ("palette", "grey", "binary", "tiff")
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_GIVE_COLORS = "give `classes=` a file with a line 'name R G B' for each class"


def read_mask(path: Path, colors: Bytes | None = None) -> Integers:
    """Return the class ids in a file, as (H, W) or (D, H, W) integers.

    A palette image gives its indices. An RGB image needs `colors`, the (C, 3) colours of the
    classes; pixels of any other colour come out as `UNLABELLED`.
    """
    raster = open_raster(path, "a mask")
    with naming(path):
        check_pixels([n for axis, n in enumerate(raster.shape) if axis != raster.axes.find("S")])
        values, is_picture = raster.array[...], Use.PICTURE in format_of(path).uses
        if is_picture and values.ndim == 3 and values.itemsize == 2 and not (values % 257).any():
            values = as_8_bit(values)  # an editor has only widened them
        if raster.is_lossy:
            values = _from_jpeg(values if values.ndim == 2 else values @ _LUMA)
        elif raster.color_model == "RGB" and raster.axes == "YXS":
            values = _from_rgb(values[..., :3], colors)
        elif is_picture and raster.palette is not None:
            values = _from_palette(values, raster.palette, colors)
        elif is_picture and values.ndim == 3:
            values = values[..., 0]  # without its alpha
        elif raster.void not in (None, 255):  # `void=` has the say over 255
            is_void = (values == raster.void) | (np.isnan(values) & np.isnan(raster.void))
            values = np.where(is_void, np.int8(UNLABELLED), values)
        if raster.valid is not None and raster.valid.shape == values.shape:
            values = np.where(raster.valid[...], values, np.int8(UNLABELLED))
        return as_labels(values)


def check_mask_format(mask_format: str | None, ndim: int, classes: int) -> None:
    """Refuse a format that cannot hold the mask."""
    if ndim != 2 and mask_format not in (None, "tiff"):
        raise InputError('a PNG cannot hold a volume; give `mask_format="tiff"`')
    if mask_format == "binary" and classes > 2:
        raise InputError(f'{classes} classes are not binary; give `mask_format="palette"`')


def mask_file(
    labels: Integers | Bools,
    classes: int,
    mask_format: str | None = None,
    valid: Bools | None = None,
    like: Raster | None = None,
) -> tuple[bytes, str]:
    """Return (H, W) or (D, H, W) labels as a file that lies where `like` does, and its extension.

    The default is a palette PNG if that loses nothing, and else `like`'s own format or TIFF.
    Pixels that are not `valid` become void: 255, 65535 in a 16-bit file, 0 in a binary one.
    """
    check_mask_format(mask_format, labels.ndim, classes)
    if mask_format == "binary":
        foreground = labels > 0 if valid is None else (labels > 0) & valid
        return PNG.file(Raster(foreground * np.uint8(255)))

    void = None if valid is None else void_for(classes)
    ids = labels.astype(np.min_scalar_type(void or classes - 1))
    if valid is not None:
        ids[~valid] = void
    has_palette = mask_format != "grey" and ids.dtype == np.uint8 and ids.ndim == 2
    mask = Raster(ids, "ZYX"[-ids.ndim :], nodata=void, palette=PALETTE if has_palette else None)
    if like:
        mask = replace(mask, place=like.place, spacing=like.spacing)
    if mask_format or not (mask.place or ids.ndim == 3):
        return (TIFF if mask_format == "tiff" else PNG).file(mask)
    own = format_of(like.path) if like else TIFF
    return (own if own.encode else TIFF).file(mask)


def _from_jpeg(grey: np.ndarray) -> np.ndarray:
    """Recover a black and white mask from JPEG's ringing, which destroys any other ids."""
    is_clear = (grey < 64) | (grey > 191)
    if is_clear.mean() < 0.99 or 0 < grey.max() < 128:
        raise InputError("it is a JPEG, whose compression changes class ids; save masks as PNG")
    return (grey > 127) * np.uint8(255)


def _from_palette(indices: Bytes, palette: Bytes, colors: Bytes | None) -> Integers:
    """Go by colour where an editor or optimiser has reordered the classes' own colours."""
    if colors is None:
        if palette[:1].sum() == 3 * 255 and not palette[1:].any():
            cause = "its palette is white and then black, so either may be class 0"
            raise OpenQuestion(f"{cause}; {_GIVE_COLORS}", "classes")
        return indices
    if np.array_equal(palette, PALETTE[: len(palette)]) or indices.max() >= len(palette):
        return indices
    ids = _look_up(palette, colors)
    used = np.flatnonzero(np.bincount(indices.ravel()))
    is_foreign = (ids[used] == UNLABELLED) & palette[used].any(axis=1) & (used != 255)
    return indices if is_foreign.any() else ids[indices]


def _from_rgb(rgb: np.ndarray, colors: Bytes | None) -> Integers:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    if colors is None:
        if is_grey:
            return red
        raise OpenQuestion(f"it is a colour picture, not class ids; {_GIVE_COLORS}", "classes")
    ids = _look_up(as_8_bit(rgb), colors)
    if is_grey and red[ids == UNLABELLED].any():  # ids, saved three times over
        return red
    return ids


def _look_up(rgb: np.ndarray, colors: Bytes) -> np.ndarray:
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
