"""Open TIFF files: their tags at once, and their pixels by window."""

import logging
import math
import struct
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from spcrf import InputError
from spcrf._shared.arrays import Window
from spcrf_cli.formats.windows import FileArray, stored_raw, window_shape

# Pixel scale, tie points, transformation, the three lists of GeoKeys, and RPC coefficients.
GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
GDAL_NODATA = 42113

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # we report damage ourselves


@dataclass(frozen=True)
class Tiff:
    pixels: FileArray
    axes: str  # tifffile's letters, such as "YXS"
    photometric: str
    colormap: np.ndarray | None
    orientation: int
    nodata: float | None
    geo_tags: tuple[tuple[Any, ...], ...]  # as tifffile's `extratags`


def open_tiff(path: Path) -> Tiff:
    with tifffile.TiffFile(path) as tiff:
        _check_whole(tiff)
        series = tiff.series[0]
        page, shape, axes = series.keyframe, series.shape, series.axes
        # Appending a slice or a class at a time, as scripts do, makes a series of each.
        stacked = len(tiff.series) > 1 and all(
            (each.shape, each.dtype) == (page.shape, page.dtype) for each in tiff.series
        )
        if stacked:
            shape, axes = (len(tiff.series), *shape), f"Q{axes}"
        if series.dataoffset is not None and not stacked:
            dtype = series.dtype.newbyteorder(tiff.byteorder)
            pixels = stored_raw(path, series.dataoffset, shape, dtype)
        else:
            pixels = FileArray(path, shape, series.dtype, partial(_read, path, shape, stacked))
        nodata = page.tags.valueof(GDAL_NODATA)
        return Tiff(
            pixels,
            axes,
            tifffile.PHOTOMETRIC(page.photometric).name,
            page.colormap,
            int(page.tags.valueof("Orientation", 1)),
            float(nodata) if nodata else None,
            tuple(
                (tag.code, int(tag.dtype), tag.count, tag.value, True)
                for tag in page.tags
                if tag.code in GEO_TAGS
            ),
        )


def _check_whole(tiff: tifffile.TiffFile) -> None:
    """Refuse a broken chain of pages, which tifffile would read as fewer classes or slices."""
    if len(tiff.pages) and (last_link := tiff.pages.next_page_offset):
        tiff.filehandle.seek(last_link)
        link = tiff.filehandle.read(tiff.tiff.offsetsize)
        if link == struct.pack(tiff.tiff.offsetformat, 0):
            return
    raise InputError("the file is cut short or damaged; save or copy it again")


def _read(path: Path, shape: tuple[int, ...], stacked: bool, window: Window) -> np.ndarray:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        pages = [each.keyframe for each in tiff.series] if stacked else series
        page_shape = series.keyframe.shape
        outer = len(shape) - len(page_shape)
        if not stacked and (window_shape(window) == list(shape) or shape[outer:] != page_shape):
            return series.asarray(maxworkers=1)[window]
        numbers = np.arange(math.prod(shape[:outer])).reshape(shape[:outer])[window[:outer]]
        values = np.empty(window_shape(window), series.dtype)
        for place, number in np.ndenumerate(numbers):
            values[place] = _read_page(pages[int(number)], window[outer:])
        return values


def _read_page(page: Any, window: Window) -> np.ndarray:
    """Decode only the strips or tiles that the window touches."""
    layout = page.keyframe
    y = layout.axes.index("Y")
    rows, columns = (range(part.start, part.stop, part.step) for part in window[y : y + 2])
    planes, depth, _, _, samples = layout.shaped
    values = np.full((planes, depth, len(rows), len(columns), samples), layout.nodata, layout.dtype)
    file = page.parent.filehandle
    for index, (offset, size) in enumerate(zip(page.dataoffsets, page.databytecounts, strict=True)):
        _, (plane, front, top, left, _), (_, height, width, _) = layout.decode(None, index)
        to_rows, from_rows = _overlap(rows, top, height)
        to_columns, from_columns = _overlap(columns, left, width)
        if size and to_rows.start < to_rows.stop and to_columns.start < to_columns.stop:
            file.seek(offset)
            piece = layout.decode(file.read(size), index, jpegtables=page.jpegtables)[0]
            piece = piece[: depth - front, from_rows, from_columns]
            values[plane, front : front + len(piece), to_rows, to_columns] = piece
    values = values.reshape(*layout.shape[:y], len(rows), len(columns), *layout.shape[y + 2 :])
    return values[(*window[:y], slice(None), slice(None), *window[y + 2 :])]


def _overlap(wanted: range, start: int, length: int) -> tuple[slice, slice]:
    """Return where a piece's part of `wanted` lies in the result, and where in the piece."""
    first, last = (len(range(wanted.start, end, wanted.step)) for end in (start, start + length))
    part = wanted[first:last]
    return slice(first, first + len(part)), slice(part.start - start, part.stop - start, part.step)
