"""What GDAL does. It opens only TIFFs, and copies of sidecars: others could lead it further."""

import io
import itertools
import logging
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from spcrf._shared.arrays import Window
from spcrf_cli.errors import reading
from spcrf_cli.formats.raster import Place

log = logging.getLogger("spcrf")

# Pixel scale, tie points, transformation, the three lists of GeoKeys, and RPC coefficients.
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_CODECS = "NONE LZW JPEG ADOBE_DEFLATE DEFLATE PACKBITS LERC LZMA ZSTD WEBP"  # in rasterio's wheels
_PATCH_SIDE = 1024


def can_read(page: tifffile.TiffPage, path: Path) -> bool:
    """Tell whether GDAL gives a page's values as tifffile would. It takes only UTF-8 names."""
    is_direct = page.photometric <= tifffile.PHOTOMETRIC.PALETTE and page.imagedepth == 1
    has_codec = tifffile.COMPRESSION(page.compression).name in _CODECS.split()
    return is_direct and has_codec and str(path).isprintable()


def read_page(
    path: Path, offset: int, layout: tifffile.TiffPage, window: Window, out: np.ndarray
) -> None:
    """Fill `out` with a window of the page at byte `offset`, in bounded memory."""
    import rasterio

    parts = dict(zip(layout.axes, window, strict=True))
    bands = list(range(1, layout.samplesperpixel + 1)[parts.get("S", slice(None))])
    planes = np.moveaxis(out, layout.axes.index("S"), 0) if "S" in parts else out[None]
    height, width = layout.tile or (layout.rowsperstrip, layout.imagewidth)
    width *= _PATCH_SIDE // width or 1
    height *= _PATCH_SIDE**2 // (width * height) or 1
    patches = itertools.product(_cut(parts["Y"], height), _cut(parts["X"], width))
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_GEOREF_SOURCES="NONE"):
        for (to_rows, rows), (to_columns, columns) in patches if bands else ():
            # Closing the file empties GDAL's cache, which would grow with the machine's memory.
            with rasterio.open(f"GTIFF_DIR:off:{offset}:{path}", driver="GTiff") as file:
                patch = file.read(bands, window=(rows, columns))
            planes[:, to_rows, to_columns] = patch[:, :: parts["Y"].step, :: parts["X"].step]


def _cut(part: slice, side: int) -> list[tuple[slice, tuple[int, int]]]:
    """Cut a slice at the multiples of `side`. Return each piece's place in it, and its bounds."""
    wanted = np.arange(part.start, part.stop, part.step)
    starts = np.flatnonzero(np.diff(wanted // side, prepend=-1))
    ends = itertools.pairwise([*starts, len(wanted)])
    return [(slice(start, end), (wanted[start], wanted[end - 1] + 1)) for start, end in ends]


def read_place(page: tifffile.TiffPage) -> Place | None:
    """Have GDAL interpret a page's tags, on one pixel, so that the page's codec does not matter."""
    tags = _geo_tags(page)
    return _interpret(_stub(tags, page.parent.byteorder), {})[0] if tags else None


def read_sidecars(
    place: Place | None, sidecars: Mapping[str, Path]
) -> tuple[Place | None, float | None]:
    """Return a file's own place as its sidecars complete or overrule it, and their nodata value."""
    import rasterio

    stub = _encode_place(place or Place(None))
    place, nodata = _interpret(stub, {end: path.read_bytes() for end, path in sidecars.items()})
    if place and not place.crs and (path := sidecars.get(".prj")):
        with reading(path, "a CRS"), rasterio.Env():
            crs = rasterio.CRS.from_wkt(path.read_text("utf-8-sig", errors="replace"))
        place = place._replace(crs=crs.to_wkt())
    return place, nodata


def tags_for(place: Place) -> list[tuple]:
    """Return tifffile's `extratags` for a place."""
    with tifffile.TiffFile(io.BytesIO(_encode_place(place))) as stub:
        return _geo_tags(stub.pages.first)


def _stub(tags: list[tuple], byteorder: Any) -> bytes:
    file = io.BytesIO()
    tifffile.imwrite(file, shape=(1, 1), dtype="B", byteorder=byteorder, extratags=tags)
    return file.getvalue()


def _interpret(stub: bytes, sidecars: Mapping[str, bytes]) -> tuple[Place | None, float | None]:
    import rasterio

    folder = uuid.uuid4().hex
    with ExitStack() as stack:
        for ending, content in {**sidecars, ".tif": stub}.items():
            memory = stack.enter_context(rasterio.MemoryFile(content, folder, f"a{ending}"))
        file = stack.enter_context(memory.open(driver="GTiff"))
        points, points_crs = file.gcps
        affine = None if file.transform.is_identity else np.reshape(file.transform, (3, 3))
        crs = file.crs or points_crs
        place = Place(affine, crs.to_wkt() if crs else None, {"gcps": points, "rpcs": file.rpcs})
        return place if affine is not None or crs or points or file.rpcs else None, file.nodata


def _encode_place(place: Place) -> bytes:
    """Return a TIFF of one pixel. A CRS for which there are no GeoKeys goes in as ArcGIS's text."""
    import rasterio

    transform = None if place.affine is None else rasterio.Affine(*place.affine[:2].flat)
    crs = rasterio.CRS.from_wkt(place.crs) if place.crs else rasterio.CRS()
    for flavor in "STANDARD", "ESRI_PE":
        options = {"geotiff_keys_flavor": flavor, **place.extras}
        with rasterio.MemoryFile() as memory:
            memory.open("GTiff", 1, 1, 1, crs, transform, "uint8", **options).close()
            stub = bytes(memory.read())
        if not crs or ((stored := _interpret(stub, {})[0]) and stored.crs):
            return stub
    log.warning(f"A TIFF cannot hold the CRS {crs.to_proj4()}; copy the image's .aux.xml file")
    return stub


def _geo_tags(page: tifffile.TiffPage) -> list[tuple]:
    return [tag.astuple() for tag in page.tags if tag.code in _GEO_TAGS]
