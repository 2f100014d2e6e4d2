"""Superpixel layers as segment-filtered images: those that a plan names, or the caller's own."""

from collections.abc import Sequence

import numpy as np

from spcrf import superpixels
from spcrf._shared.arrays import as_array, size_text
from spcrf._shared.colors import Colors
from spcrf._shared.errors import InputError
from spcrf._shared.threads import in_threads
from spcrf._shared.typing import Bytes, ImageLike
from spcrf.models.plans import Layer


def make_layers(
    planned: Sequence[Layer],
    given: Sequence[ImageLike] | None,
    colors: Colors,
    steps: tuple[float, ...],
    threads: int = 1,
) -> list[Bytes]:
    """Return a (*shape, B) image for each of the given layers or, with none, the planned ones."""

    def compute(layer: Layer) -> Bytes:
        ids = superpixels.segment(colors, layer.method, spacing=steps, **layer.settings)
        return superpixels.segment_filter(colors, ids)

    if given is None:
        return in_threads(compute, planned, threads)
    return [_given_layer(layer, colors) for layer in given]


def _given_layer(segments: ImageLike, colors: Colors) -> Bytes:
    layer = as_array(segments, "each of `segments=`")
    if layer.shape[: len(colors.shape)] != colors.shape or layer.ndim > colors.values.ndim:
        raise InputError(
            f"a layer of segments has shape {layer.shape} but the image is "
            f"{size_text(colors.shape)}; give a list of this image's own segmentations"
        )
    # A grey segment-filtered image passes for ids too, since filtering it again changes nothing.
    if layer.shape == colors.shape:
        return superpixels.segment_filter(colors, layer)
    if layer.dtype != np.uint8:
        raise InputError(f"a segment-filtered image must be uint8, not {layer.dtype}")
    return layer
