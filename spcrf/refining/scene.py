"""An image with its superpixel layers, and the lattices that models ask of them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spcrf._shared.arrays import Window, as_array, size_text
from spcrf._shared.colors import Colors
from spcrf._shared.errors import InputError
from spcrf.engine import Cliques, Lattice, Normalization, Segments, Term
from spcrf.models import POTTS_MODELS, Kernel, Layer, Pairwise
from spcrf.parameters import Parameters
from spcrf.refining.tiling import MOST_BANDS
from spcrf.superpixels import connected_regions, segment, segment_filter

_KEPT_LATTICES = 10


@dataclass(eq=False)
class Scene:
    """Colours, the distance between pixels along each axis, and segment-filtered images.

    `origin` places a tile in its whole image. The lattice's rounding depends on position, so
    this keeps tiles in step with each other. `axes`, for an image of very many bands, are the
    whole image's principal components.
    """

    colors: Colors
    steps: tuple[float, ...]
    layers: Sequence[np.ndarray] = ()
    origin: tuple[int, ...] | None = None
    axes: np.ndarray | None = None
    _lattices: dict[Kernel, Lattice] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.axes is None and self.colors.values.shape[-1] > MOST_BANDS:
            self.axes = self.colors.principal_axes(MOST_BANDS)

    def crop(self, window: Window, origin: tuple[int, ...]) -> "Scene":
        layers = [layer[window] for layer in self.layers]
        return Scene(self.colors.crop(window), self.steps, layers, origin, self.axes)

    def lattice_arguments(self, kernel: Kernel) -> dict[str, Any]:
        """Return the arguments of `Lattice.for_image`."""
        sigmas = [kernel.sigma / step for step in self.steps]
        arguments = {"shape": self.colors.shape, "sigmas": sigmas, "origin": self.origin}
        if kernel.color_sigma is None:
            return arguments
        colors = self.colors if kernel.layer is None else Colors(self.layers[kernel.layer])
        values, color_sigma = colors.values, kernel.color_sigma / colors.band_scale
        if kernel.brightness_sigma is not None:
            values = _scale_brightness(values, kernel.color_sigma / kernel.brightness_sigma)
        if self.axes is not None and values.shape[-1] == len(self.axes):
            values = values @ self.axes
        return arguments | {"colors": values, "color_sigmas": color_sigma}

    def lattice(self, kernel: Kernel) -> Lattice:
        """Return a kernel's lattice. The last few are kept, for trials with other weights."""
        lattice = self._lattices.pop(kernel, None) or Lattice.for_image(
            **self.lattice_arguments(kernel), valid=self.colors.valid
        )
        self._lattices[kernel] = lattice
        if len(self._lattices) > _KEPT_LATTICES:
            del self._lattices[next(iter(self._lattices))]
        return lattice

    def term(self, pairwise: Pairwise) -> Term:
        normalization = Normalization.AFTER if pairwise.row_normalized else Normalization.SYMMETRIC
        return Term(self.lattice(pairwise.kernel), pairwise.weight, normalization)

    def cliques(self, p: Parameters) -> list[Cliques]:
        if p.model not in POTTS_MODELS:
            return []
        costs = p["clique_weight"], p["clique_truncation"], p["clique_unary_weight"]
        return [Cliques(segments, *costs) for segments in self._regions]

    @functools.cached_property
    def _regions(self) -> list[Segments]:
        return [Segments(connected_regions(layer)) for layer in self.layers]


def _scale_brightness(colors: np.ndarray, factor: float) -> np.ndarray:
    """Multiply each pixel's mean over the bands, and keep the differences between them."""
    bands = np.moveaxis(colors, -1, 0).astype(np.float32, order="C")
    bands -= bands.mean(axis=0) * np.float32(1 - factor)
    return np.moveaxis(bands, 0, -1)


def compute_layer(layer: Layer, colors: Colors, steps: tuple[float, ...]) -> np.ndarray:
    """Segment an image, and return it segment-filtered."""
    return segment_filter(colors, segment(colors, layer.method, spacing=steps, **layer.settings))


def given_layer(segments: Any, colors: Colors) -> np.ndarray:
    """Return the (*shape, B) segment-filtered image for a map of ids, or for such an image."""
    layer = as_array(segments, "each of `segments=`")
    if layer.shape[: len(colors.shape)] != colors.shape or layer.ndim > colors.values.ndim:
        raise InputError(
            f"a layer of segments has shape {layer.shape} but the image is "
            f"{size_text(colors.shape)}; give a list of this image's own segmentations"
        )
    # A grey segment-filtered image passes for ids too, since filtering it again changes nothing.
    if layer.shape == colors.shape:
        return segment_filter(colors, layer)
    if layer.dtype != np.uint8:
        raise InputError(f"a segment-filtered image must be uint8, not {layer.dtype}")
    return layer
