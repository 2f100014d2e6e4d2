"""PNG, JPEG and the other pictures that Pillow reads."""

import io
import re
import threading
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageMode

from spcrf._shared.limits import check_pixels
from spcrf_cli.formats import png
from spcrf_cli.formats.raster import ORIENTATION_TAG, UPRIGHT, Raster
from spcrf_cli.formats.windows import decoded_whole

_SIZE_GUARD = threading.Lock()
_CONVERTED = {"PA": "RGBA", "CMYK": "RGB", "YCbCr": "RGB"}


def open_picture(path: Path) -> Raster:
    with _open(path) as picture:
        check_pixels(picture.size[::-1])
        mode = _CONVERTED.get(picture.mode, picture.mode)
        bands, dtype, decode = _decoder(path, picture, mode)
        shape = (picture.height, picture.width, *[bands] * (bands > 1))
        key = picture.info.get("transparency")  # a colour, or for a palette its entries' alpha
        is_grey = bands == 1 and mode != "P"
        has_alpha = bands in (2, 4) or (key is not None and not is_grey)

        def pixels() -> np.ndarray:
            return decode().reshape(shape)

        if has_alpha:  # it is read apart from the colours
            pixels = cache(pixels)
        if picture.format == "PNG" and "exif" not in picture.info:
            picture.info["exif"] = png.late_exif(path)  # for which Pillow would decode every pixel
        raster = Raster(
            decoded_whole(path, shape, dtype, pixels),
            "YXS"[: len(shape)],
            orientation=Image.Image.getexif(picture).get(ORIENTATION_TAG, UPRIGHT),
            nodata=key if is_grey else None,
            alpha=decoded_whole(path, shape[:2], dtype, lambda: _keyed_alpha(pixels(), key))
            if has_alpha and bands in (1, 3)
            else None,
            color_model="RGB" if bands > 2 else None,
            is_lossy=picture.format in ("JPEG", "MPO")
            or (picture.format == "WEBP" and b"VP8L" not in path.read_bytes()),
            palette=np.array(picture.getpalette(), "B").reshape(-1, 3) if mode == "P" else None,
        )
        return raster.with_alpha() if bands in (2, 4) else raster


def encode_png(raster: Raster) -> bytes:
    picture, file, exif = Image.fromarray(raster.array[...]), io.BytesIO(), Image.Exif()
    if raster.palette is not None:
        picture.putpalette(raster.palette.tobytes())
    if raster.orientation != UPRIGHT:
        exif[ORIENTATION_TAG] = raster.orientation
    # On masks, four times as fast as the default strategy and nearly as small.
    picture.save(file, "PNG", compress_type=zlib.Z_RLE, exif=exif or b"")
    return file.getvalue()


def _open(path: Path) -> ImageFile.ImageFile:
    """Read a header without Pillow's limit on sizes, which is lower than spcrf's own."""
    with _SIZE_GUARD:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _decoder(
    path: Path, picture: ImageFile.ImageFile, mode: str
) -> tuple[int, np.dtype, Callable[[], np.ndarray]]:
    """Return the bands, type and reader of the stored values, where Pillow would rescale them."""
    bands, tile = Image.getmodebands(mode), picture.tile[0] if picture.tile else None
    if tile and picture.format == "PNG" and (stored := str(tile.args)).endswith(";16B"):
        bands = stored.index(";")
        return bands, np.dtype(np.uint16), partial(png.decode_16_bits, path, bands)
    if tile and tile.codec_name.startswith("ppm") and isinstance(tile.args, tuple):
        dtype = np.min_scalar_type(int(tile.args[-1] or 0))
        count, is_text = bands * picture.height * picture.width, tile.codec_name == "ppm_plain"
        return bands, dtype, partial(_decode_netpbm, path, tile.offset, count, dtype, is_text)
    return bands, np.dtype(ImageMode.getmode(mode).typestr), partial(_decode, path, mode)


def _decode(path: Path, mode: str) -> np.ndarray:
    with _open(path) as picture:
        pixels = np.asarray(picture if picture.mode == mode else picture.convert(mode))
        if picture.format == "PNG" and not all(row.any() for row in pixels[-2:]):
            png.check_length(path)  # Pillow leaves the rows that a PNG lacks black
        return pixels


def _decode_netpbm(
    path: Path, offset: int, count: int, dtype: np.dtype, is_text: bool
) -> np.ndarray:
    data = path.read_bytes()[offset:]
    if is_text:
        return np.array(re.sub(rb"#.*", b"", data).split()[:count]).astype(dtype)
    return np.frombuffer(data, dtype.newbyteorder(">"), count).astype(dtype)


def _keyed_alpha(pixels: np.ndarray, key: tuple[int, ...] | bytes | int | None) -> np.ndarray:
    if isinstance(key, bytes):
        return np.frombuffer(key.ljust(256, b"\xff"), np.uint8)[pixels]
    return (np.atleast_3d(pixels) != key).any(axis=-1) * np.uint8(255)
