"""`spcrf.cut_out`: the foreground of an image on a transparent ground."""

import numpy as np
from PIL import Image, ImageFilter

from spcrf._shared.arrays import as_array, box_of, grown, size_text
from spcrf._shared.colors import Colors, as_colors
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Bools, Bytes, ImageLike

# A blur irons out the mask's steps, and more contrast narrows the edge to two pixels again.
_BLUR, _CONTRAST, _REACH = 1.2, 1.6, 6
_NARROWED = np.rint((np.arange(256) - 127.5) * _CONTRAST + 127.5).clip(0, 255).astype(np.uint8)


def cut_out(image: ImageLike | Colors, mask: ImageLike) -> Bytes:
    """Return the part of an image that a mask covers, with a smooth edge.

    Parameters
    ----------
    image : (H, W) or (H, W, B) array, tensor or Pillow image
        Of three bands or more the first three are used, and otherwise the first.
    mask : (H, W) array
        Zero for the background, like the ``labels`` of `spcrf.refine`.

    Returns
    -------
    (H, W, 4) uint8
        RGBA, not premultiplied. Alpha is at least 128 exactly where the mask is set and the image
        has data. Fully transparent pixels are black, so the background cannot be recovered.
    """
    colors, inside = as_colors(image), as_array(mask, "the mask") != 0
    if inside.shape != colors.shape:
        raise InputError(
            f"the mask is {size_text(inside.shape)} but the image is {size_text(colors.shape)}; "
            "give one mask, refined on this image"
        )
    if colors.valid is not None:
        inside &= colors.valid
    rgba = np.zeros((*colors.shape, 4), np.uint8)
    window = grown(box_of(inside), _REACH, colors.shape)
    values, alpha = colors.values[window], _alpha(inside[window])
    if colors.valid is not None:
        alpha *= colors.valid[window]
    shown = values[..., :3] if values.shape[-1] >= 3 else values[..., [0, 0, 0]]
    rgba[window] = np.dstack([shown * (alpha > 0)[..., None], alpha])
    return rgba


def _alpha(inside: Bools) -> Bytes:
    blurred = Image.fromarray(inside * np.uint8(255)).filter(ImageFilter.GaussianBlur(_BLUR))
    alpha = _NARROWED[np.asarray(blurred)]
    return np.where(inside, np.maximum(alpha, 128), np.minimum(alpha, 127))  # Thin parts stay.
