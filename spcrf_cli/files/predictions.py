"""A folder of predictions, which holds either masks or a network's scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spcrf.metrics.labels import from_two_tone, is_two_tone
from spcrf_cli.files.masks import MASK_SUFFIXES
from spcrf_cli.files.truth import TruthFolder, readable

PREDICTION_EXTENSIONS = MASK_SUFFIXES


@dataclass(frozen=True)
class Masks:
    truth: TruthFolder
    two_tone: bool
    classes = None

    def read(self, path: Path, shape: tuple[int, ...]) -> np.ndarray:
        mask = self.truth.read(path)
        return from_two_tone(mask) if self.two_tone else mask


Predictions = Masks


def open_predictions(paths: Sequence[Path], truths: Sequence[Path], truth: TruthFolder) -> Masks:
    return Masks(truth, is_two_tone(readable(truth.read, paths)))
