"""Rasters as scores. What their values mean is for `spcrf.scores` to say."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from spcrf._shared.arrays import Shape, Window
from spcrf._shared.errors import OpenQuestion
from spcrf._shared.typing import Bytes
from spcrf.metrics.labels import UNLABELLED
from spcrf.scores import (
    Decision,
    Declared,
    ScoreOptions,
    Scores,
    deciding,
    is_activation_maps,
    read_scores,
)
from spcrf_cli.datasets import planes
from spcrf_cli.datasets.places import extent_in
from spcrf_cli.datasets.scans import aligned
from spcrf_cli.errors import FileError, as_options, naming, reading
from spcrf_cli.formats import Use, format_of, open_file, pick
from spcrf_cli.formats.raster import Place, Raster
from spcrf_cli.formats.windows import FileArray

log = logging.getLogger("spcrf")

T = TypeVar("T")

WHOLE_BYTES = 2**26  # larger scores are read a window at a time


@dataclass(frozen=True)
class ScoreFileOptions(ScoreOptions):
    key: str | None = None
    allow_pickle: bool = False
    unknown_color: tuple[int, ...] | None = None
    colors: Sequence[Sequence[int]] | None = None  # of the classes

    def __post_init__(self) -> None:
        if isinstance(self.unknown, tuple):
            vars(self).update(unknown_color=self.unknown, unknown=None)
        super().__post_init__()

    def with_colors(self, colors: np.ndarray | None) -> "ScoreFileOptions":
        return replace(self, colors=None if colors is None else colors.tolist())


@dataclass(frozen=True)
class ScoreFile:
    """A file's array (still unread, if large) or activation maps, and the options for them."""

    path: Path
    content: np.ndarray | FileArray | Mapping[Any, Any]
    options: ScoreOptions
    raster: Raster | None = None
    declared: Declared = Declared()  # noqa: RUF009

    def read(
        self, shape: Shape, decision: Decision | None = None, at: Place | None = None
    ) -> Scores:
        """Return the scores, not yet placed, for an image of this shape `at` a place."""
        with naming(self.path):
            extent = extent_in(self.raster.place if self.raster else None, at, shape)
            declared = self.declared._replace(extent=extent)
            return read_scores(self.content, shape, self.options, decision, declared)

    def suits(self, shape: Shape, decision: Decision | None = None) -> bool:
        """Tell whether the scores could be those of an image of this shape."""
        try:
            placements = self.read(shape, decision).placements
        except FileError as error:
            return isinstance(error, OpenQuestion) and error.option != "fit"
        is_square = placements and len(set(placements.size)) == 1
        return bool(self.options.fit or is_square or not (placements and placements.is_far))


def decide(
    read: Callable[[T, Decision], Scores],
    items: Sequence[T],
    guide: Callable[[T, Decision], Bytes],
    what: str = "the scores",
) -> Decision:
    """Decide how to read a batch, and say so."""
    decision = deciding.decide(read, items, guide)
    if decision.summary:
        log.info(f"Reading {what} as {as_options(decision.summary)}")
    return decision._replace(summary="")  # Results do not depend on it.


def open_scores(path: Path, options: ScoreFileOptions, like: Raster | None = None) -> ScoreFile:
    """Open the scores of the image or mask that they are `like`."""
    with reading(path, "scores"):
        content = open_file(path, options.allow_pickle)
        if is_activation_maps(content):
            if options.key in content:
                content = {"keys": content["keys"], "cam": content[options.key]}
            return ScoreFile(path, content, replace(options, scores_are="probabilities"))
        raster = pick(path, content, options.key)
        is_scan, raster = bool(raster.scan), aligned(raster, like, bool(options.fit))
        if (
            Use.PICTURE in format_of(path).uses
            or options.unknown_color
            or _is_painted(raster, options)
        ):
            return _from_picture(raster, options)
        if raster.palette is not None:
            options = replace(options, scores_are="labels")
        options = replace(options, fit=options.fit or raster.fit)
        array = _windows(raster)
        is_small = math.prod(array.shape) * array.dtype.itemsize < WHOLE_BYTES
        declared = Declared(raster.nodata, next(iter(raster.masks), None), regions=raster.regions)
        values = array[...] if is_small else array
        if is_scan and raster.axes.startswith("C"):
            options = replace(options, class_axis="first")
        elif is_scan and not options.scores_are and planes.has_flat_regions(values):
            options = replace(options, scores_are="labels")
        return ScoreFile(path, values, options, raster, declared)


def _is_painted(raster: Raster, options: ScoreFileOptions) -> bool:
    is_rgb = raster.color_model == "RGB" and options.colors is not None
    return is_rgb and options.scores_are == "labels"


def _from_picture(raster: Raster, options: ScoreFileOptions) -> ScoreFile:
    says_labels = (
        options.describes_labels or options.unknown_color or (options.colors and raster.color_model)
    )
    kind = options.scores_are or ("labels" if says_labels or planes.is_hard(raster) else None)
    if kind == "labels":
        values, options = _labels(raster, replace(options, scores_are=kind))
    else:
        values = planes.grey_levels(raster)
    valid = ~np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
    declared = Declared(raster.nodata, valid)
    return ScoreFile(raster.path, np.ma.filled(values, 0), options, raster, declared)


def _labels(raster: Raster, options: ScoreFileOptions) -> tuple[np.ndarray, ScoreFileOptions]:
    """Return the ids. Void pixels are masked, or among scribbles are unknown, to be filled in."""
    colors = options.colors and [*options.colors, *filter(None, [options.unknown_color])]
    ids = planes.class_ids(raster, np.array(colors, np.uint8) if colors else None)
    unknown = options.unknown
    if options.unknown_color:
        ids = np.ma.masked_where(planes.painted(raster, options.unknown_color), ids)
        unknown = UNLABELLED
    if unknown is None or not np.ma.is_masked(ids):
        return ids, options
    return np.where(ids.mask, np.int64(unknown), ids.data), replace(options, unknown=unknown)


def _windows(raster: Raster) -> FileArray:
    """Return the values with the classes at one end."""
    array = raster.array
    order = (1, 0, 2, 3) if raster.axes == "ZCYX" else range(array.ndim)  # as ImageJ insists

    def read(window: Window) -> np.ndarray:
        return array[tuple(window[axis] for axis in order)].transpose(order)

    return FileArray(raster.path, tuple(array.shape[axis] for axis in order), array.dtype, read)
