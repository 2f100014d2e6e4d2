"""TIFF files. tifffile knows their stacks and tags; GDAL reads their windows and their place."""

import io
import math
import operator
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import tifffile

from spcrf import InputError
from spcrf._shared.arrays import Shape, Window, release_pages
from spcrf_cli.formats import gdal
from spcrf_cli.formats.raster import ORIENTATION_TAG, UPRIGHT, Raster, as_8_bit
from spcrf_cli.formats.windows import CUT_SHORT, MAPPED_BYTES, FileArray, stored_raw, window_shape

NODATA_TAG = 42113
_ALPHAS = tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA


def open_tiff(path: Path) -> Raster:
    with tifffile.TiffFile(path) as tiff:
        _check_chain(tiff)
        first, page = tiff.series[0], tiff.series[0].keyframe
        # Appending a slice or a class at a time, as scripts do, makes a series of each.
        layouts = [(series.shape, series.dtype) for series in tiff.series]
        count = len(layouts) if set(layouts) == {(page.shape, page.dtype)} else 1
        masks = [
            _open_series(tiff, [number])
            for number, series in enumerate(tiff.series)
            if number >= count and series.keyframe.is_mask and series.shape == page.shaped[2:4]
        ]
        model, nodata = tifffile.PHOTOMETRIC(page.photometric).name, page.tags.valueof(NODATA_TAG)
        is_cmyk = model == "SEPARATED" and page.samplesperpixel - len(page.extrasamples) == 4
        is_jpeg = page.compression == tifffile.COMPRESSION.JPEG
        is_rgb = model == "RGB" or (model == "YCBCR" and is_jpeg)
        raster = Raster(
            _open_series(tiff, range(count)),
            "Q" * (count > 1) + first.axes,
            place=gdal.read_place(page),
            orientation=int(page.tags.valueof(ORIENTATION_TAG, UPRIGHT)),
            nodata=float(nodata) if nodata else None,
            valid=masks[0] if masks else None,
            palette=as_8_bit(np.asarray(page.colormap).T) if model == "PALETTE" else None,
            color_model="RGB" if is_rgb else "CMYK" if is_cmyk else None,
            is_lossy=is_jpeg,
        )
        # GDAL and tifffile call four bands RGBA by default, so there the tag says nothing.
        is_tagged = any(sample in _ALPHAS for sample in page.extrasamples[-1:])
        return (
            raster.with_alpha()
            if is_tagged and not (is_rgb and page.samplesperpixel == 4)
            else raster
        )


def encode_tiff(raster: Raster) -> bytes:
    tags = [(ORIENTATION_TAG, "H", 1, raster.orientation, True)]
    nodata = [] if raster.nodata is None else [(NODATA_TAG, "s", 0, str(raster.nodata), True)]
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        raster.array,
        photometric="minisblack" if raster.palette is None else "palette",
        colormap=None if raster.palette is None else raster.palette.T.astype(np.uint16) * 257,
        planarconfig="contig" if raster.axes.endswith("S") else None,
        compression="zlib",
        compressionargs={"level": 1},
        extratags=[*tags, *nodata, *(gdal.tags_for(raster.place) if raster.place else ())],
        maxworkers=1,
    )
    return file.getvalue()


def _check_chain(tiff: tifffile.TiffFile) -> None:
    """Refuse a broken chain of pages, which tifffile would read as fewer classes or slices."""
    if len(tiff.pages) and (last_link := tiff.pages.next_page_offset):
        tiff.filehandle.seek(last_link)
        if tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize):
            return
    raise InputError(CUT_SHORT)


def _open_series(tiff: tifffile.TiffFile, numbers: Sequence[int]) -> FileArray:
    """Return one series of pages, or a stack of several."""
    path, series = Path(tiff.filehandle.path), tiff.series[numbers[0]]
    shape = (len(numbers), *series.shape) if len(numbers) > 1 else series.shape
    if len(numbers) == 1 and series.dataoffset is not None:
        return stored_raw(path, series.dataoffset, shape, series.dtype.newbyteorder(tiff.byteorder))
    pages = [page for number in numbers for page in tiff.series[number]]
    for page in filter(None, pages):  # decoders would pad what is missing with zeros
        if (
            max(map(operator.add, page.dataoffsets, page.databytecounts))
            > page.parent.filehandle.size
        ):
            raise InputError(CUT_SHORT)
    layout = series.keyframe
    outer = shape[: -layout.ndim]
    is_plain = shape == (*outer, *layout.shape) and all(pages) and not series.is_multifile
    if not (is_plain and gdal.can_read(layout, path)):
        decode = cache(partial(_decode, path, numbers, shape, series.dtype))
        return FileArray(path, shape, series.dtype, lambda window: _take(decode(), window))
    offsets = np.reshape([page.offset for page in pages if page], outer)

    def read(window: Window) -> np.ndarray:
        values = np.empty(window_shape(window), series.dtype)
        for index, offset in np.ndenumerate(offsets[window[: len(outer)]]):
            gdal.read_page(path, offset, layout, window[len(outer) :], values[index])
        return values

    return FileArray(path, shape, series.dtype, read)


def _decode(path: Path, numbers: Sequence[int], shape: Shape, dtype: np.dtype) -> np.ndarray:
    """Decode what GDAL cannot, once. A large array goes to a temporary file."""
    is_large = math.prod(shape) * dtype.itemsize > MAPPED_BYTES
    values = tifffile.create_output("memmap" if is_large else None, shape, dtype)
    with tifffile.TiffFile(path) as tiff:
        for number, part in zip(numbers, values if len(numbers) > 1 else [values], strict=True):
            tiff.series[number].asarray(out=part, maxworkers=1)
    return values


def _take(values: np.ndarray, window: Window) -> np.ndarray:
    part = np.array(values[window])
    release_pages(values)
    return part
