"""What is not data in an image: fill values, masked pixels, and alpha. One rule for every use."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spcrf._shared.arrays import row_slabs
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Bools, ImageLike

# Fill values that no sensor measures, and that files often leave undeclared.
NODATA_MARKERS = (-9999, -32768, -99999)
LARGEST_VALUE = 1e30
OPAQUE_VALUES = (1, 255, 65535)
MOST_TRANSLUCENT = 0.1  # of the visible pixels, as along a soft outline
_CONVERTED_MODES = "P", "PA", "CMYK", "YCbCr", "HSV"  # Pillow's

Bands = slice | list[int]


def is_nodata(values: np.ndarray) -> np.ndarray:
    """Mark NaN, infinity, sizes past 1e30, and the fill values -9999, -32768 and -99999."""
    return ~(np.abs(values) < np.float64(LARGEST_VALUE)) | np.isin(values, NODATA_MARKERS)


def is_ordinary(values: np.ndarray) -> bool:
    """Tell quickly that `is_nodata` would mark none."""
    return bool(values.min().item() > max(NODATA_MARKERS) and values.max().item() < LARGEST_VALUE)


def from_pillow(image: ImageLike) -> tuple[ImageLike, bool | None]:
    """Return a Pillow image in grey or RGB, and whether it has alpha. An array does not say."""
    if not hasattr(image, "convert"):
        return image, None
    mode, has_alpha = getattr(image, "mode", ""), getattr(image, "has_transparency_data", False)
    if has_alpha and mode in ("L", "LA", "P", "PA", "RGB", "RGBA"):
        return image.convert("LA" if mode[0] == "L" else "RGBA"), True
    return image.convert("RGB") if mode in _CONVERTED_MODES else image, False


def one_band(mask: Any) -> Any:
    """Return the grey of a Pillow image that only repeats it in its bands. Others stay as given."""
    if not hasattr(mask, "getbands") or len(mask.getbands()) == 1:
        return mask
    pixels = np.asarray(mask.convert("RGBA"))
    if (pixels[..., 3] != 255).any() or (pixels[..., :3] != pixels[..., :1]).any():
        raise InputError(
            "it is a colour picture or has transparency, neither of which is a class; pass the "
            "band that holds the mask, as getchannel('A') gives, or an array, masked where void"
        )
    return pixels[..., 0]


def find_data(
    pixels: np.ndarray,
    mask: Bools | None = None,
    *,
    nodata: float | None = None,
    bands: Sequence[int] | None = None,
    has_alpha: bool | None = None,
) -> tuple[Bands, Bools | None]:
    """Return which bands of (*shape, B) pixels hold data, and which pixels, or None if all do.

    `mask` is a masked array's. Unless `has_alpha` says so, the values tell whether the last band is
    alpha. One that is among the `bands` is data.
    """
    count = pixels.shape[-1]
    chosen = _checked(bands, count)
    if chosen is not None and count - 1 in chosen:
        has_alpha = False
    elif has_alpha is None:
        has_alpha = _ends_in_alpha(pixels)
    kept = chosen or slice(count - has_alpha)
    if pixels.dtype.kind in "bu" and nodata is None and mask is None and not has_alpha:
        return kept, None
    valid = pixels[..., -1] != 0 if has_alpha else np.ones(pixels.shape[:-1], bool)
    for rows in row_slabs(pixels):
        slab = pixels[rows, ..., kept]
        if not is_ordinary(slab):
            valid[rows] &= ~is_nodata(slab).any(-1)
        if nodata is not None:
            # A fill value such as 0 or 255 is also a real value of one band, as in pure red.
            in_bands = np.any if nodata < 0 else np.all
            valid[rows] &= ~in_bands(slab == float(nodata), axis=-1)
        if mask is not None:
            valid[rows] &= ~mask[rows, ..., kept].all(-1)
    return kept, unless_all(valid)


def unless_all(valid: Bools) -> np.ndarray | None:
    return None if valid.all() else np.ascontiguousarray(valid)


def _checked(bands: Sequence[int] | None, count: int) -> list[int] | None:
    if bands is None:
        return None
    chosen = np.atleast_1d(bands)
    if chosen.dtype.kind not in "iu" or chosen.min() < 0 or chosen.max() >= count:
        raise InputError(
            f"`bands=` asks for {chosen.tolist()}, but the image's bands are 0 to {count - 1}"
        )
    return chosen.ravel().tolist()


def _ends_in_alpha(pixels: np.ndarray) -> bool:
    """Tell alpha from infrared or depth: it is at full scale nearly wherever it is not zero."""
    if pixels.shape[-1] not in (2, 4) or (opaque := pixels[..., -1].max()) not in OPAQUE_VALUES:
        return False
    solid = visible = 0
    for rows in row_slabs(pixels):
        solid += int(np.count_nonzero(pixels[rows, ..., -1] == opaque))
        visible += int(np.count_nonzero(pixels[rows, ..., -1]))
    if solid == pixels[..., -1].size:
        return True
    # A band of 0 and 1 beside larger values, or beside just one other, is an indicator.
    is_picture = pixels.ndim == 3 and (opaque > 1 or pixels.shape[-1] == 4)
    is_full_scale = is_picture and not (pixels > opaque).any()
    return bool(is_full_scale and solid >= (1 - MOST_TRANSLUCENT) * visible)
