"""A folder of predictions, which holds either masks or a network's scores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import spcrf
from spcrf._shared.typing import Bools, Integers
from spcrf.metrics.labels import from_two_tone, is_two_tone
from spcrf.refining import peak_bytes, unrefined_labels
from spcrf.scores import Decision, Scores
from spcrf.scores.deciding import WITNESSES
from spcrf.scores.kinds import scan
from spcrf_cli.datasets.scores import ScoreFileOptions, decide, open_scores
from spcrf_cli.datasets.truth import TruthFolder, readable
from spcrf_cli.formats import Use, format_of
from spcrf_cli.running.memory import reserve


@dataclass(frozen=True)
class MaskFolder:
    truth: TruthFolder
    two_tone: bool
    classes = None

    def read(self, path: Path, truth: Integers, void: int) -> Integers:
        mask = self.truth.read(path)
        return from_two_tone(mask) if self.two_tone else mask


@dataclass(frozen=True)
class ScoreFolder:
    options: ScoreFileOptions
    decision: Decision
    classes: int | None

    def read(self, path: Path, truth: Integers, void: int) -> Integers:
        """Return the network's own labels, exactly as `refine` starts from them."""
        file, shape = open_scores(path, self.options), truth.shape
        scores = file.read(shape, self.decision)
        valid = None
        if scores.shape[1:] == shape:
            declares_nodata = file.raster is not None and file.raster.nodata is not None
            gaps = _nodata(scores, declares_nodata | (truth == void) | (truth < 0))
            valid = ~gaps if gaps.any() else None
        with reserve(lambda _: peak_bytes(shape, len(scores.ids), bands=1)):
            return unrefined_labels(scores, shape, valid)


Predictions = MaskFolder | ScoreFolder


def open_predictions(
    root: Path, files: Sequence[tuple[Path, Path]], truth: TruthFolder, options: ScoreFileOptions
) -> Predictions:
    """Decide what a folder holds, from pairs of a prediction and its truth."""
    witnesses = files[:: len(files) // WITNESSES or 1]
    votes = []
    for path, truth_path in witnesses:
        with suppress(spcrf.InputError, MemoryError):
            votes.append(_is_scores(path, truth_path, truth, options))
    # Where no file can be read, the reader of scores has the more helpful errors for arrays.
    if not any(votes or [Use.ARRAY in format_of(files[0][0]).uses]):
        return MaskFolder(truth, is_two_tone(readable(truth.read, (path for path, _ in files))))

    counts = set()

    def read(paths: tuple[Path, Path]) -> Scores:
        scores = open_scores(paths[0], options).read(truth.read(paths[1]).shape)
        counts.add(scores.classes if scores.from_network else options.class_count)
        return scores

    decision = decide(read, files, str(root))
    return ScoreFolder(options, decision, counts.pop() if len(counts) == 1 else None)


def _nodata(scores: Scores, is_excused: Bools) -> Bools:
    """Mark excused NaN, and the pixels in which every probability is zero, as `refine` saves."""
    sum_to_one = scores.kind == "probabilities" and scores.class_axis
    gaps = np.zeros_like(is_excused)
    for start, values in scan(scores.source):
        rows = slice(start, start + values.shape[1])
        gaps[rows] = np.isnan(values[0]) & is_excused[rows]
        if sum_to_one:
            gaps[rows] |= ~values.any(axis=0)
    return gaps


def _is_scores(path: Path, truth_path: Path, truth: TruthFolder, options: ScoreFileOptions) -> bool:
    """Scores have an axis of classes, or fractions; or they are grey and said to be scores."""
    may_be_grey = options.scores_are in ("probabilities", "sigmoids")
    if Use.PICTURE in format_of(path).uses and not may_be_grey:
        return False
    file = open_scores(path, options)
    if isinstance(file.content, Mapping):
        return True
    axes = truth.read(truth_path).ndim
    if "float" in str(file.content.dtype) and sum(side > 1 for side in file.content.shape) > axes:
        return True
    try:
        mask = truth.read(path)
    except spcrf.InputError:
        return True
    is_grey = may_be_grey and file.options.scores_are != "labels" and mask.max() > 127
    return bool(mask.ndim > axes or is_grey)
