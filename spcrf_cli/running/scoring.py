"""Score folders of predictions against a folder of truth."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spcrf import InputError
from spcrf.metrics import SCAN_FIGURES, Counts, Evaluation, Scorer
from spcrf.scores.deciding import WITNESSES
from spcrf_cli.datasets.images import ImageOptions, chosen_spacing, open_image
from spcrf_cli.datasets.pairing import Pair, Source
from spcrf_cli.datasets.predictions import Predictions, open_predictions
from spcrf_cli.datasets.score_folders import score_source
from spcrf_cli.datasets.scores import ScoreFileOptions
from spcrf_cli.datasets.truth import TruthFolder, readable
from spcrf_cli.errors import as_options, describe, naming
from spcrf_cli.formats import NIFTI, Use, extensions, format_of
from spcrf_cli.formats.raster import Raster
from spcrf_cli.report.changes import Change
from spcrf_cli.report.comparison import Comparison
from spcrf_cli.report.examples import Example
from spcrf_cli.report.slices import View
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.records import byproducts

log = logging.getLogger("spcrf")


class Scoring:
    """Pair the files, and decide once what their values mean.

    `figures` and `options` are a `Scorer`'s. Scans get their own figures besides. With no
    `figures`, the truth is just another folder of masks, to find the `changes` to.
    """

    def __init__(
        self,
        batch: Batch,
        roots: Sequence[Path],
        truth: TruthFolder,
        score_options: ScoreFileOptions,
        figures: Sequence[str],
        **options: Any,
    ) -> None:
        self._batch, self._truth = batch, truth
        self._sources = [
            score_source(root, extensions(Use.MASK | Use.SCORES), "mask or scores")
            for root in roots
        ]
        self._is_true = bool(figures)
        if not self._is_true:
            _check_masks(truth)
        self._pairs = self._pair()
        batch.check()

        *predicted, true = zip(*(pair.paths for pair in self._pairs), strict=True)
        self._folders = [
            open_predictions(root, list(zip(paths, true, strict=True)), truth, score_options)
            for root, paths in zip(roots, predicted, strict=True)
        ]
        classes = max(folder.classes or 0 for folder in self._folders)
        are_scans = all(format_of(path) in NIFTI for path in true)
        self._unit = "mm" if are_scans or truth.voxel_size else "pixels"
        figures = list(dict.fromkeys([*figures, *(SCAN_FIGURES if are_scans and figures else ())]))
        self._scorer = truth.scorer(true, classes or None, figures=figures or ["global"], **options)

    def run(self) -> Comparison:
        """Score every file, or list the failures and exit."""
        results = [Evaluation(self._scorer, mean_over=self._truth.mean_over) for _ in self._folders]
        count = partial(_count, self._scorer, self._truth, self._folders)
        for _, counts in self._batch.map(count, self._pairs, processes=True):
            for result, image in zip(results, counts, strict=True):
                result.add(image)
        self._batch.check()
        truths = [pair.paths[-1] for pair in self._pairs]
        for source, result in zip(self._sources, results, strict=True):
            with naming(f"{source.root} against {self._truth.root}"):
                doubt = result.check(truths, results)
        if doubt:
            log.warning(as_options(f"{self._truth.root}: {doubt}"))
        names = [str(source.root) for source in self._sources]
        stems = [pair.stem for pair in self._pairs]
        return Comparison(names, results, stems, self._truth.classes.names, self._unit)

    def changes(self) -> list[dict[str, Change]]:
        """Return how each folder differs from the truth, by stem; or list the failures and exit."""
        compare = partial(_changes, self._scorer, self._truth, self._folders)
        found = dict(self._batch.map(compare, self._pairs, processes=True))
        self._batch.check()
        folders = zip(*found.values(), strict=True)
        return [dict(zip((pair.stem for pair in found), each, strict=True)) for each in folders]

    def find_images(self, root: Path) -> dict[Path, Path]:
        """Return the image, or its first band, for each file of the first predictions."""
        images = Source(root, extensions(Use.IMAGE), "image", has_bands=True)
        return {pair.paths[0]: pair.paths[1] for pair in self._matches(self._sources[0], images)}

    def example(self, images: Mapping[Path, Path], index: int) -> Example:
        """Read one image again, to show it."""
        *paths, truth_path = self._pairs[index].paths
        truth = self._truth.prepare(truth_path, self._scorer).labels
        void = self._scorer.void
        ends = (self._folders[end].read(paths[end], truth_path, truth, void) for end in (0, -1))
        masks = [truth, *ends]
        image, like = None, self._truth.open(truth_path)
        try:
            if paths[0] in images:
                image = _read_image(images[paths[0]], truth.shape, like)
        except InputError as error:
            self._batch.failures.append(describe(error))
        truth, before, after = map(self._scorer.without_void, masks)
        spacing = chosen_spacing(like, self._truth.voxel_size)
        view = View.of(truth.shape, spacing, like.scan) if truth.ndim == 3 else None
        if not self._is_true:
            return Example(image, None, before, truth, view)
        return Example(image, truth, before, after, view)

    def _matches(self, first: Source, second: Source) -> list[Pair]:
        pairs = self._batch.pair(
            first, second, exclude=[*byproducts(first.root), *byproducts(self._truth.root)]
        )
        self._batch.failures += [pair.problem for pair in pairs if pair.problem]
        return [pair for pair in pairs if not pair.problem]

    def _pair(self) -> list[Pair]:
        """Return a file from each folder and then the truth, for every truth that any covers."""
        folders = [
            {pair.paths[1]: pair for pair in self._matches(source, self._truth.source)}
            for source in self._sources
        ]
        self._batch.check()
        pairs = []
        for truth in dict.fromkeys(truth for folder in folders for truth in folder):
            found = [folder[truth] for folder in folders if truth in folder]
            pairs.append(
                Pair(found[0].stem, (*(pair.items[0] for pair in found), found[0].items[1]))
            )
            self._batch.failures += [
                f"{truth}: no prediction in {source.root}, though other folders have one; "
                "add it, or choose the names with --list"
                for source, folder in zip(self._sources, folders, strict=True)
                if truth not in folder
            ]
        return pairs


def _count(
    scorer: Scorer, truths: TruthFolder, folders: Sequence[Predictions], pair: Pair
) -> list[Counts]:
    *paths, truth_path = pair.paths
    truth = truths.prepare(truth_path, scorer)
    counts = []
    for folder, path in zip(folders, paths, strict=True):
        with naming(path):
            counts.append(
                scorer.count(folder.read(path, truth_path, truth.labels, scorer.void), truth)
            )
    return counts


def _check_masks(last: TruthFolder) -> None:
    """Scores have no size of their own, so the folder that the others lie on must hold masks."""
    source = score_source(last.root, extensions(Use.MASK | Use.SCORES), "mask")
    items = source.select(list(source.items(byproducts(last.root), [])))[:WITNESSES]
    if items and next(readable(last.read, (item.path for item in items)), None) is None:
        raise InputError(
            f"{items[0].path} cannot be read as a mask; with no --truth, put a folder of masks last"
        )


def _changes(
    scorer: Scorer, lasts: TruthFolder, folders: Sequence[Predictions], pair: Pair
) -> list[Change]:
    *paths, last_path = pair.paths
    after, changes = lasts.prepare(last_path, scorer).labels, []
    for folder, path in zip(folders, paths, strict=True):
        with naming(path):
            before = folder.read(path, last_path, after, scorer.void)
            if before.shape != after.shape:
                raise InputError(
                    f"its shape is {before.shape} but that of {last_path} is {after.shape}; "
                    "compare masks of one size"
                )
        changes.append(Change.of(scorer.without_void(before), scorer.without_void(after)))
    return changes


def _read_image(path: Path, shape: tuple[int, ...], like: Raster) -> np.ndarray:
    image = open_image(path, len(shape), like)
    with naming(path):
        if shape not in (image.shape, image.upright_shape):
            raise InputError(f"its shape is {image.shape} and its mask's {shape}; check --images")
    return image.shown(image.colors(ImageOptions(), upright=image.upright_shape == shape))
