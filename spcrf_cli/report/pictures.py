"""Draw masks over images."""

import numpy as np
from PIL import Image

from spcrf._shared.typing import Bools, Bytes, Integers
from spcrf.metrics.bands import label_boundary, within
from spcrf_cli.report.legend import Legend

TINT, DIMMING = 130, 80  # opacities, of 255
SATURATION = 0.3  # of the image under the tints, whose own colours would muddy them
MARK_COLOR = np.array([255, 45, 85, 235], np.uint8)


def as_picture(image: np.ndarray) -> Image.Image:
    """Return an image in 0..255 as RGB: its first three bands, or else its first."""
    bands = np.atleast_3d(image)
    bands = bands[..., :3] if bands.shape[-1] >= 3 else bands[..., [0, 0, 0]]
    if bands.dtype != np.uint8:
        bands = np.nan_to_num(bands).clip(0, 255).astype(np.uint8)
    return Image.fromarray(bands)


def tints(labels: Integers, legend: Legend) -> Image.Image:
    """Return a translucent layer that colours and outlines each class. Negative ids are void."""
    layer = np.column_stack([legend.colors, np.full(256, TINT, np.uint8)])[labels.astype(np.uint8)]
    layer[..., 3][within(label_boundary(labels), 1 + max(labels.shape) // 800)] = 255
    if legend.has_background:
        layer[..., 3][labels == 0] = DIMMING
    layer[labels < 0] = 0
    return Image.fromarray(layer)


def with_void(labels: Integers, valid: Bools | None) -> Integers:
    """Return labels that are negative where they are not `valid`."""
    return labels if valid is None else np.where(valid, labels, np.int16(-1))


def marks(is_marked: Bools) -> Image.Image:
    """Return a layer that picks out some pixels."""
    return Image.fromarray(is_marked[..., None] * MARK_COLOR)


def overlay(image: np.ndarray, labels: Integers, valid: Bools | None = None) -> Bytes:
    """Draw a mask over its (H, W) or (H, W, B) image in 0..255, as RGB. Only `valid` is tinted."""
    return np.array(under(tints(with_void(labels, valid), Legend()), image))


def under(layer: Image.Image, image: np.ndarray, saturation: float = SATURATION) -> Image.Image:
    """Return an image, in muted colours, under a layer."""
    picture = as_picture(image)
    picture = Image.blend(picture.convert("L").convert("RGB"), picture, saturation)
    picture.paste(layer, mask=layer)
    return picture
