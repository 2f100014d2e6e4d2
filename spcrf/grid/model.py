"""A trained grid CRF."""

import math
from dataclasses import dataclass

import numpy as np

from spcrf._shared.arrays import slabs
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Doubles, ImageLike
from spcrf.grid import inputs
from spcrf.grid.features import Features, KumarHebert
from spcrf.grid.inference import Inference

STRIP_BYTES = 2**30
# Rows that a strip sees beyond its own and its local means, for beliefs to settle in.
STRIP_MARGIN = 64


@dataclass(frozen=True)
class Scaling:
    """The units of the training images."""

    mean: Doubles  # (D,), one for each channel
    deviation: Doubles  # (D,)
    peak: float  # The largest magnitude in any channel.

    @classmethod
    def of(cls, images: list[np.ma.MaskedArray]) -> "Scaling":
        """Measure (D, H, W) images."""
        mean, deviation, peak = np.empty((3, len(images[0])))
        for channel in range(len(mean)):
            values = np.concatenate([image[channel].compressed() for image in images], dtype=float)
            peak[channel] = np.abs(values).max()
            mean[channel] = values.mean()
            deviation[channel] = values.std() if np.ptp(values) else 1
        return cls(mean, deviation, float(peak.max()))

    def __call__(self, image: np.ma.MaskedArray) -> Doubles:
        """Standardise a (D, H, W) image. Masked values become the mean."""
        values = np.subtract(image.data, self.mean[:, None, None], order="C")
        values[np.ma.getmaskarray(image)] = 0
        return values / self.deviation[:, None, None]

    def check_units(self, image: np.ma.MaskedArray) -> None:
        """Refuse the usual mix-ups among 0..1, 8-bit and 16-bit values."""
        sizes = np.abs(image.compressed(), dtype=float)
        if not sizes.any():
            return
        too_large = sizes.mean() > 20 * self.peak
        unit_for_8_bit = self.peak > 32 and sizes.max() <= 1 and (sizes % 1).any()
        byte_for_16_bit = self.peak > 1024 and image.dtype == np.uint8
        if too_large or unit_for_8_bit or byte_for_16_bit:
            raise InputError(
                f"the values reach {sizes.max():g}, but those of the training images reach "
                f"{self.peak:g}: give every image in the same units and bit depth"
            )


@dataclass(frozen=True)
class GridModel:
    """All that prediction needs: the steps from an image to its beliefs, and their weights."""

    scaling: Scaling
    features: Features
    inference: Inference
    weights: Doubles  # (F + G,): the node weights and then the edge weights.
    classes: tuple[int, int]  # What the training masks called the two classes.

    @property
    def channels(self) -> int:
        return len(self.scaling.mean)

    def probability(self, image: ImageLike, channel_axis: int | None = None) -> Doubles:
        """Return the (H, W) probability of the second class, masked where there is no data."""
        image = inputs.as_features(image, channel_axis, channels=self.channels)
        inputs.check_size(image.size)
        self.scaling.check_units(image)
        probability, gaps = self._in_strips(image), np.ma.getmaskarray(image).all(axis=0)
        return np.ma.masked_array(probability, gaps) if gaps.any() else probability

    def _in_strips(self, image: np.ma.MaskedArray) -> np.ndarray:
        if not isinstance(self.features, KumarHebert):  # Their reach is unknown.
            return self._infer(image)

        probability = np.empty(image.shape[1:])
        margin = STRIP_MARGIN + math.ceil(4 * max(self.features.scales, default=0))
        row_bytes = image.shape[2] * inputs.bytes_per_pixel(self.features, self.channels)
        for rows in slabs(len(probability), row_bytes, max(STRIP_BYTES, margin * row_bytes)):
            top = max(0, rows.start - margin)
            strip = self._infer(image[:, top : rows.stop + margin])
            probability[rows] = strip[rows.start - top : rows.stop - top]
        return probability

    def _infer(self, image: np.ma.MaskedArray) -> Doubles:
        inputs.check_memory(self.features, self.channels, image[0].size, "split the image")
        case = self.features(self.scaling(image))
        beliefs = self.inference(case.graph, *case.potentials(self.weights))
        return np.clip((1 + beliefs.means.reshape(image.shape[1:])) / 2, 0, 1)
