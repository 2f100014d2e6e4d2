"""Draw masks over images."""

import colorsys
from functools import cache

import numpy as np

from spcrf.metrics.bands import label_boundary, within

TINT = 0.45
_GOLDEN_TURN = 0.381966  # successive hues never line up
_FIRST_COLORS = "4c6ef5 ff4d6d 12d6a0 ffc233 b565ff 22c3ff ff8534 a3e635 ff6bd6 0fa3a3 c99a6b"


@cache
def class_colors() -> np.ndarray:
    """Return (256, 3) colours that stand out on photographs. Larger ids wrap around."""
    colors = [tuple(bytes.fromhex(color)) for color in _FIRST_COLORS.split()]
    for index in range(len(colors), 256):
        rgb = colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, (0.5, 0.68, 0.4)[index % 3], 0.9)
        colors.append(tuple(round(255 * band) for band in rgb))
    return np.array(colors, np.uint8)


def as_rgb(image: np.ndarray) -> np.ndarray:
    """Return (H, W, 3) uint8 from an image in 0..255: its first three bands, or its first."""
    bands = np.atleast_3d(image)
    bands = bands[..., :3] if bands.shape[-1] >= 3 else bands[..., [0, 0, 0]]
    return bands if bands.dtype == np.uint8 else np.nan_to_num(bands).clip(0, 255).astype(np.uint8)


def overlay(image: np.ndarray, labels: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
    """Tint each class and outline it. Class 0, which is usually the background, is only dimmed.

    Parameters
    ----------
    image : (H, W) or (H, W, B), in 0..255
    labels : (H, W) integers
    valid : (H, W) bool, optional
        Other pixels are left as they are.

    Returns
    -------
    (H, W, 3) uint8
    """
    rgb = as_rgb(image)
    colors = class_colors()[labels.astype(np.uint8)]
    is_class = labels != 0
    colors[~is_class] = 0
    share = round(256 * TINT)
    picture = (rgb * np.uint16(256 - share) + colors * np.uint16(share) >> 8).astype(np.uint8)
    outline = within(label_boundary(labels), 1 + max(labels.shape) // 800) & is_class
    picture[outline] = colors[outline]
    if valid is not None:
        picture[~valid] = rgb[~valid]
    return picture
