"""What Pillow misses in PNG files."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from spcrf import InputError
from spcrf_cli.formats.windows import CUT_SHORT

_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type


def decode_16_bits(path: Path, bands: int) -> np.ndarray:
    import imagecodecs  # Pillow keeps only the high byte of colours

    return np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))[..., :bands]


def late_exif(path: Path) -> bytes:
    """Return the EXIF data that may follow the pixels."""
    return next(_chunks(path, b"eXIf"), b"")


def check_length(path: Path) -> None:
    """Refuse a file whose pixels end before its last row."""
    width, height, bits, color_type = struct.unpack_from(">IIBB", next(_chunks(path, b"IHDR")))
    row_bytes = 1 + (width * bits * _SAMPLES[color_type] + 7) // 8
    missing, stream = height * row_bytes, zlib.decompressobj()
    for chunk in _chunks(path, b"IDAT"):
        if (missing := missing - len(stream.decompress(chunk, missing))) == 0:
            return
    raise InputError(CUT_SHORT)


def _chunks(path: Path, wanted: bytes) -> Iterator[bytes]:
    with path.open("rb") as file:
        start = file.seek(8)
        while len(header := file.read(8)) == 8 and header[4:] != b"IEND":
            size = int.from_bytes(header[:4])
            if header[4:] == wanted:
                yield file.read(size)
            start = file.seek(start + size + 12)
