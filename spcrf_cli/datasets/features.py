"""Read the features of the grid CRF: images or arrays, in their own units."""

from dataclasses import dataclass

import numpy as np

from spcrf.grid.inputs import as_features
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
    nodata = image.nodata if options.nodata is None else options.nodata
    with naming(image.raster.path):
        if Use.ARRAY in format_of(image.raster.path).uses:
            array = image.raster.array[...]
            array = array[0] if array.ndim == 4 else array
            axis = {"first": 0, "last": -1}.get(options.channel_axis or "")
            return as_features(array, axis, size=size, channels=channels, nodata=nodata)

        question = "the sizes do not show which way the mask was drawn; give --exif apply or ignore"
        upright = image.is_seen_upright(options.exif, lambda shape: shape == size, question)
        pixels = image.pixels(upright, with_alpha=channels == image.bands + 1)
        # A picture gives the same features whether it is saved as grey or as RGB.
        if pixels.shape[-1] == 1 and channels == 3:
            pixels = pixels.repeat(3, axis=-1)
        wanted = channels if channels == pixels.shape[-1] else None
        features = as_features(pixels, -1, size=size, channels=wanted, nodata=nodata)
        if len(features) == 3 != channels and (features == features[:1]).filled(True).all():
            features = features[:1]
        return as_features(features, 0, channels=channels or len(features))
