"""PNG, JPEG and the other pictures that Pillow reads."""

import io
import threading
import zlib
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageMode

from spcrf._shared.limits import check_pixels
from spcrf_cli.formats.raster import ORIENTATION_TAG, UPRIGHT, Raster
from spcrf_cli.formats.windows import decoded_whole

_SIZE_GUARD = threading.Lock()


def open_picture(path: Path) -> Raster:
    with _open(path) as picture:
        check_pixels(picture.size[::-1])
        mode = "RGB" if picture.mode in ("PA", "CMYK", "YCbCr") else picture.mode
        bands, dtype = Image.getmodebands(mode), np.dtype(ImageMode.getmode(mode).typestr)
        decode = partial(_decode, path, mode)
        if picture.format == "PNG" and (stored := str(picture.tile[0].args)).endswith(";16B"):
            bands, dtype = stored.index(";"), np.dtype(np.uint16)
            decode = partial(_decode_16_bits, path, bands)
        shape = (picture.height, picture.width, *[bands] * (bands > 1))
        return Raster(
            decoded_whole(path, shape, dtype, lambda: decode().reshape(shape)),
            "YXS"[: len(shape)],
            # PNG's own getexif would decode every pixel, in case the tag comes after them.
            orientation=Image.Image.getexif(picture).get(ORIENTATION_TAG, UPRIGHT),
            color_model="RGB" if bands > 2 else None,
            is_lossy=picture.format == "JPEG",
            palette=np.array(picture.getpalette(), "B").reshape(-1, 3) if mode == "P" else None,
        )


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


def _decode(path: Path, mode: str) -> np.ndarray:
    with _open(path) as picture:
        return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def _decode_16_bits(path: Path, bands: int) -> np.ndarray:
    import imagecodecs  # Pillow keeps only the high byte of colours

    return np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))[..., :bands]
