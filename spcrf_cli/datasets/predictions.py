"""A folder of predictions, which holds either masks or a network's scores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import spcrf
from spcrf._shared.arrays import Extent, Shape
from spcrf._shared.typing import Bools, Bytes, Integers
from spcrf.metrics.labels import from_two_tone, white_of
from spcrf.refining import peak_bytes, unrefined_labels
from spcrf.scores import Decision, Scores, place
from spcrf.scores.deciding import WITNESSES
from spcrf.scores.settled import nearest_cells
from spcrf_cli.datasets.places import extent_in
from spcrf_cli.datasets.scans import aligned
from spcrf_cli.datasets.scores import ScoreFileOptions, decide, open_scores
from spcrf_cli.datasets.truth import TruthFolder, readable
from spcrf_cli.formats import Use, format_of, open_raster
from spcrf_cli.formats.palette import PALETTE
from spcrf_cli.formats.raster import Raster
from spcrf_cli.running.memory import reserve


@dataclass(frozen=True)
class MaskFolder:
    truth: TruthFolder
    white: int | None
    classes = None

    def read(self, path: Path, truth_path: Path, truth: Integers, void: int) -> Integers:
        like = self.truth.open(truth_path)
        mask = self.truth.read(path, like)
        place = aligned(self.truth.open(path), like).place if like.place else None
        if extent := extent_in(place, like.place, truth.shape):
            _check_cover(extent, mask.shape, like, truth.shape)
            mask = mask[np.ix_(*map(nearest_cells, truth.shape, extent))]
        return from_two_tone(mask, self.white) if self.white else mask


@dataclass(frozen=True)
class ScoreFolder:
    options: ScoreFileOptions
    decision: Decision
    classes: int | None

    def read(self, path: Path, truth_path: Path, truth: Integers, void: int) -> Integers:
        """Return the network's own labels, exactly as `refine` starts from them."""
        like, shape = open_raster(truth_path, "a mask"), truth.shape
        scores = open_scores(path, self.options, like).read(shape, self.decision, like.place)
        scores = place(scores, self.decision, lambda: _painted(truth))
        _check_cover(scores.extent, scores.shape[1:], like, shape)
        valid = None
        if scores.is_on(shape):
            gaps = _nodata(scores, (truth == void) | (truth < 0))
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
        return MaskFolder(truth, white_of(readable(truth.read, (path for path, _ in files))))

    def read(paths: tuple[Path, Path], so_far: Decision) -> Scores:
        like, shape = truth.open(paths[1]), truth.read(paths[1]).shape
        return open_scores(paths[0], options, like).read(shape, so_far, like.place)

    decision = decide(read, files, lambda paths, _: _painted(truth.read(paths[1])), str(root))
    classes = decision.channels and max(decision.channels, 2)
    return ScoreFolder(options, decision, classes or options.class_count)


def _painted(truth: Integers) -> Bytes:
    """Let the truth stand in for its image, whose edges would place the scores."""
    return PALETTE.take(truth, axis=0, mode="wrap")


def _check_cover(extent: Extent, size: Shape, truth: Raster, shape: Shape) -> None:
    cells = map(nearest_cells, shape, extent)
    if any(along.min() < 0 or along.max() >= side for along, side in zip(cells, size, strict=True)):
        if truth.scan:
            raise spcrf.InputError(f"it covers only a part of {truth.path}; resample it to that")
        raise spcrf.InputError(
            "it lies elsewhere on Earth than its truth, wholly or in part; check how the files "
            "pair, or cut the truth to it, as `rio clip --like` does"
        )


def _nodata(scores: Scores, is_excused: Bools) -> Bools:
    """Mark excused NaN, and the pixels in which every probability is zero, as `refine` saves."""
    gaps = np.zeros_like(is_excused)
    for rows, values in scores.source.scan():
        gaps[rows] = np.isnan(values[0]) & is_excused[rows]
        if scores.sums_to_one:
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
    if file.content.ndim > axes and (mask < 0).any():  # GDAL calls any three bytes colours
        with suppress(spcrf.InputError):
            if (scores := file.read(mask.shape)).class_axis and scores.kind != "logits":
                return True
    is_grey = may_be_grey and file.options.scores_are != "labels" and mask.max() > 127
    return bool(mask.ndim > axes or is_grey)
