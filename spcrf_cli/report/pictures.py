"""Draw masks over images."""

import colorsys
from functools import cache

import numpy as np
from PIL import Image

from spcrf._shared.typing import Bools, Bytes, Integers
from spcrf.metrics.bands import label_boundary, within

TINT, DIMMING = 130, 80  # opacities, of 255
SATURATION = 0.3  # of the image under the tints, whose own colours would muddy them
_GOLDEN_TURN = 0.381966  # successive hues never line up
_FIRST_COLORS = (
    "10131a ff4d6d ffc233 12d6a0 b565ff 22c3ff 4c6ef5 a3e635 ff8534 0fb5ba ff6bd6 f5e960"
)


@cache
def class_colors() -> Bytes:
    """Return (256, 3) colours that stand out on photographs. Larger ids wrap around."""
    colors = [tuple(bytes.fromhex(color)) for color in _FIRST_COLORS.split()]
    for index in range(len(colors), 256):
        rgb = colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, (0.62, 0.78, 0.48)[index % 3], 0.85)
        colors.append(tuple(round(255 * band) for band in rgb))
    return np.array(colors, np.uint8)


def as_picture(image: np.ndarray) -> Image.Image:
    """Return an image in 0..255 as RGB: its first three bands, or else its first."""
    bands = np.atleast_3d(image)
    bands = bands[..., :3] if bands.shape[-1] >= 3 else bands[..., [0, 0, 0]]
    if bands.dtype != np.uint8:
        bands = np.nan_to_num(bands).clip(0, 255).astype(np.uint8)
    return Image.fromarray(bands)


def tints(labels: Integers, valid: Bools | None = None) -> Image.Image:
    """Return a translucent layer that colours and outlines each class, and dims class 0."""
    table = np.column_stack([class_colors(), np.full(256, TINT, np.uint8)])
    table[0, 3] = DIMMING
    layer = table.take(labels.astype(np.uint8), axis=0)
    outline = within(label_boundary(labels), 1 + max(labels.shape) // 800) & (labels != 0)
    layer[..., 3][outline] = 255
    if valid is not None:
        layer[~valid] = 0
    return Image.fromarray(layer)


def overlay(image: np.ndarray, labels: Integers, valid: Bools | None = None) -> Bytes:
    """Draw a mask over its (H, W) or (H, W, B) image in 0..255, as RGB. Only `valid` is tinted."""
    picture, layer = as_picture(image), tints(labels, valid)
    picture = Image.blend(picture.convert("L").convert("RGB"), picture, SATURATION)
    picture.paste(layer, mask=layer)
    return np.array(picture)
