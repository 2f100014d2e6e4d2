"""Reading a data set: a folder with images/, labels/, classes.txt and a folder of logits."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import distance_transform_edt

from spcrf_cli.datasets.classes import read_classes
from spcrf_cli.datasets.masks import read_mask

_MOSAIC_ROW = 360


class Sample(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8
    logits: np.ndarray  # (C, h, w) float32, at the network's resolution
    truth: np.ndarray  # (H, W) class ids

    def full_size_logits(self) -> np.ndarray:
        """Return the logits resized to (C, H, W)."""
        size = self.truth.shape[::-1]
        planes = [Image.fromarray(p).resize(size, Image.Resampling.BILINEAR) for p in self.logits]
        return np.stack(planes)

    def probabilities(self) -> np.ndarray:
        """Return the network's (C, H, W) softmax, which is what pydensecrf's users hand it."""
        from spcrf.engine import Unary, mean_field

        return mean_field(Unary(self.logits, self.truth.shape), [], 0).probabilities

    def filled_truth(self, void: int) -> np.ndarray:
        """Return the truth with the nearest true label in each void pixel."""
        is_void = (self.truth == void) | (self.truth < 0)
        return self.truth[tuple(distance_transform_edt(is_void, None, False, True))]


def samples(folder: Path, logits: str = "logits", step: int = 1) -> Iterator[Sample]:
    """Yield every `step`-th sample, in order of name."""
    classes = folder / "classes.txt"
    colors = read_classes(classes).colors if classes.exists() else None
    for path in sorted((folder / "images").iterdir())[::step]:
        (mask,) = (folder / "labels").glob(f"{path.stem}.*")
        (file,) = (folder / logits).glob(f"{path.stem}.*")
        scores = np.load(file) if file.suffix == ".npy" else np.array(Image.open(file)) / 255
        image = np.array(Image.open(path).convert("RGB"))
        yield Sample(image, scores.astype(np.float32), read_mask(mask, colors))


def mosaic(folder: Path, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Fill an image, and its full-size logits, with rows of a data set's samples."""
    pieces = itertools.cycle(s for s in samples(folder) if len(s.image) >= _MOSAIC_ROW)
    image = np.empty((*shape, 3), np.uint8)
    logits = np.empty((len(next(samples(folder)).logits), *shape), np.float32)
    for top in range(0, shape[0], _MOSAIC_ROW):
        left, height = 0, min(_MOSAIC_ROW, shape[0] - top)
        while left < shape[1]:
            piece = next(pieces)
            width = min(piece.image.shape[1], shape[1] - left)
            rows, columns = slice(top, top + height), slice(left, left + width)
            image[rows, columns] = piece.image[:height, :width]
            logits[:, rows, columns] = piece.full_size_logits()[:, :height, :width]
            left += width
    return image, logits
