"""Read and encode masks: one class id for each pixel."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spcrf._shared.errors import InputError
from spcrf._shared.limits import check_pixels
from spcrf._shared.typing import Bools, Bytes, Integers
from spcrf.metrics.labels import as_labels, void_for
from spcrf_cli.datasets.planes import class_ids
from spcrf_cli.datasets.scans import aligned
from spcrf_cli.errors import naming
from spcrf_cli.formats import PNG, TIFF, Use, format_of, open_raster
from spcrf_cli.formats.palette import PALETTE
from spcrf_cli.formats.raster import Raster

MASK_FORMATS = ("palette", "grey", "binary", "tiff")


def read_mask(path: Path, colors: Bytes | None = None, like: Raster | None = None) -> Integers:
    """Return the class ids in a file, as (H, W) or (D, H, W) integers.

    A palette image gives its indices. An RGB image needs `colors`, the (C, 3) colours of the
    classes; pixels of any other colour come out as `UNLABELLED`. A scan is turned to lie `like`
    another raster.
    """
    with naming(path):
        return as_labels(read_masked(path, colors, like))


def read_masked(
    path: Path, colors: Bytes | None = None, like: Raster | None = None
) -> np.ma.MaskedArray:
    """Return a mask file's values as they are stored, with the unlabelled ones masked."""
    raster = open_raster(path, "a mask")
    with naming(path):
        check_pixels(raster.size)
        return class_ids(aligned(raster, like), colors)


def check_mask_format(mask_format: str | None, ndim: int, classes: int) -> None:
    """Refuse a format that cannot hold the mask."""
    if ndim != 2 and mask_format not in (None, "tiff"):
        raise InputError("a PNG cannot hold a volume; leave out `mask_format=`")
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
    if like and not (like.scan and mask_format):  # other formats cannot say where a scan lies
        mask = replace(mask, place=like.place, spacing=like.spacing)
    if mask_format or not (mask.place or ids.ndim == 3):
        return (TIFF if mask_format == "tiff" else PNG).file(mask)
    own = format_of(like.path) if like else TIFF
    return (own if own.encode and Use.PICTURE not in own.uses else TIFF).file(mask)
