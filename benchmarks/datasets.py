"""Reading a data set: a folder with images/, labels/, classes.txt and a folder of logits."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from spcrf_cli.files.classes import read_classes
from spcrf_cli.files.masks import read_mask


class Sample(NamedTuple):
    image: np.ndarray  # (H, W, 3) uint8
    logits: np.ndarray  # (C, h, w) float32, at the network's resolution
    truth: np.ndarray  # (H, W) class ids

    def probabilities(self) -> np.ndarray:
        """Return the network's (C, H, W) softmax, which is what pydensecrf's users hand it."""
        from spcrf.engine import Unary, mean_field

        return mean_field(Unary(self.logits, self.truth.shape), [], 0).probabilities


def samples(folder: Path, logits: str = "logits", step: int = 1) -> Iterator[Sample]:
    """Yield every `step`-th sample, in order of name."""
    colors = read_classes(folder / "classes.txt").colors
    for path in sorted((folder / "images").iterdir())[::step]:
        (mask,) = (folder / "labels").glob(f"{path.stem}.*")
        yield Sample(
            np.array(Image.open(path).convert("RGB")),
            np.load(folder / logits / f"{path.stem}.npy").astype(np.float32),
            read_mask(mask, colors),
        )
