"""An image with its superpixel layers, and the features that a plan's kernels ask of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import Shape, Window
from spcrf._shared.colors import Colors
from spcrf._shared.typing import Bytes, Floats
from spcrf.models.plans import Kernel

MOST_BANDS = 8
"""A lattice grows with the square of its bands, so more are reduced to principal components."""


class Features(NamedTuple):
    """Positions from `origin` on and any (*shape, B) colours, with the widths that divide them."""

    shape: Shape
    sigmas: Sequence[float]
    colors: np.ndarray | None
    color_sigmas: float | None
    origin: Shape | None


@dataclass(eq=False)
class Scene:
    """Colours, the distance between pixels along each axis, and segment-filtered images.

    `origin` places a tile in its whole image. The lattice's rounding depends on position, so
    this keeps tiles in step with each other. `axes`, for an image of very many bands, are the
    whole image's principal components.
    """

    colors: Colors
    steps: tuple[float, ...]
    layers: Sequence[Bytes] = ()
    origin: Shape | None = None
    axes: Floats | None = None

    def __post_init__(self) -> None:
        if self.axes is None and self.colors.values.shape[-1] > MOST_BANDS:
            self.axes = self.colors.principal_axes(MOST_BANDS)

    def crop(self, window: Window, origin: Shape | None) -> "Scene":
        layers = [layer[window] for layer in self.layers]
        return Scene(self.colors.crop(window), self.steps, layers, origin, self.axes)

    def features(self, kernel: Kernel) -> Features:
        sigmas = [kernel.sigma / step for step in self.steps]
        if kernel.color_sigma is None:
            return Features(self.colors.shape, sigmas, None, None, self.origin)
        colors = self.colors if kernel.layer is None else Colors(self.layers[kernel.layer])
        values: np.ndarray = colors.values
        color_sigma = kernel.color_sigma / colors.band_scale
        if kernel.brightness_sigma is not None:
            values = _scale_brightness(values, kernel.color_sigma / kernel.brightness_sigma)
        if self.axes is not None and values.shape[-1] == len(self.axes):
            values = values @ self.axes
        return Features(self.colors.shape, sigmas, values, color_sigma, self.origin)


def _scale_brightness(colors: Bytes, factor: float) -> Floats:
    """Multiply each pixel's mean over the bands, and keep the differences between them."""
    bands = np.moveaxis(colors, -1, 0).astype(np.float32, order="C")
    bands -= bands.mean(axis=0) * np.float32(1 - factor)
    return np.moveaxis(bands, 0, -1)
