"""SLIC and Felzenszwalb's method, from scikit-image, for any bands and with nodata."""

import math
import warnings

import numpy as np
from skimage import segmentation

from spcrf._shared.colors import Colors
from spcrf._shared.typing import Floats, Integers
from spcrf.superpixels.ids import number_from_zero


def slic(colors: Colors, spacing: tuple[float, ...], *, count: int, compactness: float) -> Integers:
    """Segment an image or a volume into about `count` compact segments (Achanta et al., 2012)."""
    values = as_rgb_or_bands(colors)
    bands = values.shape[-1]
    if bands != 3:
        # Only RGB is taken to CIELAB, whose lightness spans 100; other bands each span 1.
        compactness *= math.sqrt(bands) / 100
    ids = segmentation.slic(values, count, compactness, spacing=spacing, start_label=0)
    return _set_nodata_apart(ids, colors)


def felzenszwalb(colors: Colors, *, scale: float, sigma: float, min_size: int) -> Integers:
    """Segment an image by Felzenszwalb and Huttenlocher's graph method (2004)."""
    values = as_rgb_or_bands(colors)
    scale *= math.sqrt(values.shape[-1] / 3)
    min_size = min(min_size, math.prod(colors.shape))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Got image with third dimension")
        ids = segmentation.felzenszwalb(values, scale, sigma, min_size)
    return _set_nodata_apart(ids, colors)


def as_rgb_or_bands(colors: Colors) -> Floats:
    """Return float32 values in 0..1, with grey as RGB and nodata at the mean colour."""
    values = np.divide(colors.values, 255, dtype=np.float32)
    if colors.valid is not None and colors.valid.any():
        values[~colors.valid] = values[colors.valid].mean(axis=0, dtype=np.float64)
    return values.repeat(3, axis=-1) if values.shape[-1] == 1 else values


def _set_nodata_apart(ids: Integers, colors: Colors) -> Integers:
    if colors.valid is not None:
        ids[~colors.valid] = ids.max() + 1
    return number_from_zero(ids)
