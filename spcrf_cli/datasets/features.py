"""Read the features of the grid CRF: images or arrays, in their own units."""

from dataclasses import dataclass

import numpy as np

from spcrf._shared.colors import Colors, as_colors
from spcrf.grid.inputs import channels_first, check_finite
from spcrf_cli.datasets.images import ImageFile
from spcrf_cli.errors import naming
from spcrf_cli.formats import Use, format_of


@dataclass(frozen=True)
class FeatureOptions:
    channel_axis: str | None = None
    nodata: float | None = None
    exif: str | None = None


def read_features(
    image: ImageFile,
    options: FeatureOptions,
    *,
    size: tuple[int, ...] | None = None,
    channels: int | None = None,
) -> np.ma.MaskedArray:
    """Return (D, H, W) values with nodata masked, given the mask's `size` or the `channels`."""
    with naming(image.raster.path):
        if Use.ARRAY in format_of(image.raster.path).uses:
            array = image.raster.array[...]
            array = array[0] if array.ndim == 4 else array
            axis = {"first": 0, "last": -1}.get(options.channel_axis or "")
        else:
            array, axis = _picture(image, options.exif, size, channels), -1
        features = channels_first(array, axis, size=size, channels=channels)

        nodata = image.nodata if options.nodata is None else options.nodata
        if nodata is None:
            check_finite(features)
        valid = _survey(np.moveaxis(features.data, 0, -1), nodata).valid
        if valid is None:
            return features
        return np.ma.masked_array(features, np.tile(~valid, len(features)))


def _picture(
    image: ImageFile, exif: str | None, size: tuple[int, ...] | None, channels: int | None
) -> np.ndarray:
    """Return (H, W, D) pixels, the same whether saved with opaque alpha, as grey or as RGB."""
    question = "the sizes do not show which way the mask was drawn; give --exif apply or ignore"
    pixels = image.pixels(image.is_seen_upright(exif, lambda shape: shape == size, question))
    if pixels.shape[-1] == channels:
        return pixels
    pixels = pixels[..., : _survey(pixels).values.shape[-1]]
    if pixels.shape[-1] == 3 and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., :1]
    return pixels.repeat(3, axis=-1) if pixels.shape[-1] == 1 and channels == 3 else pixels


def _survey(pixels: np.ndarray, nodata: float | None = None) -> Colors:
    """Find the opaque alpha band and the nodata pixels, by the rules of the other commands."""
    return as_colors(
        pixels.reshape(-1, pixels.shape[-1]), ndim=1, nodata=nodata, value_range=(0, 1)
    )
