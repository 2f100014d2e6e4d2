"""Open score files, and decide once for a batch what `spcrf.scores` leaves open in one file."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.limits import check_pixels
from spcrf.scores import Decision, ScoreOptions, Scores, as_scores, deciding, is_activation_maps
from spcrf_cli.errors import FileError, as_options, naming, reading
from spcrf_cli.formats.arrays import ARRAY_EXTENSIONS, open_arrays, pick_array
from spcrf_cli.formats.images import TIFF_EXTENSIONS, open_image
from spcrf_cli.formats.windows import FileArray

log = logging.getLogger("spcrf")

T = TypeVar("T")

SCORE_EXTENSIONS = (*ARRAY_EXTENSIONS, *TIFF_EXTENSIONS, ".png")

WHOLE_BYTES = 2**26  # larger scores are read a window at a time


@dataclass(frozen=True)
class ScoreFileOptions(ScoreOptions):
    key: str | None = None
    allow_pickle: bool = False


@dataclass(frozen=True)
class ScoreFile:
    """A file's array (still unread, if large) or activation maps, and the options for them."""

    path: Path
    content: Any
    options: ScoreOptions
    geo_tags: Sequence[tuple[Any, ...]] = ()
    declares_nodata: bool = False

    def read(self, shape: tuple[int, ...], decision: Decision | None = None) -> Scores:
        """Return the scores for an image of this shape."""
        with naming(self.path):
            return as_scores(self.content, shape, self.options, decision)

    def suits(self, shape: tuple[int, ...], decision: Decision | None = None) -> bool:
        """Tell whether the scores could be those of an image of this shape."""
        try:
            self.read(shape, decision)
        except FileError as error:
            return isinstance(error, OpenQuestion) and error.option in ("scores_are", "class_axis")
        return True


def open_scores(path: Path, options: ScoreFileOptions) -> ScoreFile:
    with reading(path, "scores"):
        if path.suffix.lower() in ARRAY_EXTENSIONS:
            file = _open_arrays(path, options)
        elif path.suffix.lower() in TIFF_EXTENSIONS:
            file = _open_tiff(path, options)
        else:
            file = _open_picture(path, options)
    array = file.content
    if isinstance(array, FileArray) and math.prod(array.shape) * array.dtype.itemsize < WHOLE_BYTES:
        return replace(file, content=array[...])
    return file


def decide(read: Callable[[T], Scores], items: Sequence[T], what: str = "the scores") -> Decision:
    """Decide how to read a batch, and say so."""
    decision = deciding.decide(read, items)
    if decision.summary:
        log.info(f"Reading {what} as {as_options(decision.summary)}")
    return decision


def _open_arrays(path: Path, options: ScoreFileOptions) -> ScoreFile:
    content = open_arrays(path, options.allow_pickle)
    if not is_activation_maps(content):
        array = pick_array(content, options.key)
        if path.suffix.lower() == ".mat" and array.shape[3:] == (1,):
            # Caffe's DeepLab pads the image, and saves its blobs as (W, H, C, 1).
            array, options = array.T, replace(options, fit=options.fit or "crop")
        return ScoreFile(path, array, options)
    if options.key in content:
        content = {"keys": content["keys"], "cam": content[options.key]}
    return ScoreFile(path, content, replace(options, scores_are="probabilities"))


def _open_tiff(path: Path, options: ScoreOptions) -> ScoreFile:
    from spcrf_cli.formats.tiff import open_tiff

    tiff = open_tiff(path)
    pixels, nodata = tiff.pixels, tiff.nodata
    if tiff.photometric == "PALETTE":
        options = replace(options, scores_are="labels")
    if nodata is not None and options.scores_are == "labels":
        if options.unknown is None and nodata.is_integer():
            options = replace(options, unknown=int(nodata))
    elif nodata is not None and pixels.dtype.kind == "f" and not 0 <= nodata <= 1:
        # Left as it is, a fill value would make probabilities look like logits.
        def read(window: tuple[slice, ...]) -> np.ndarray:
            values = tiff.pixels.read(window)
            return np.where(values == nodata, np.nan, values)

        pixels = replace(pixels, read=read)
    if tiff.axes == "ZCYX":  # ImageJ allows no other order
        pixels = pixels.with_first_axes_swapped()
    return ScoreFile(path, pixels, options, tiff.geo_tags, nodata is not None)


def _open_picture(path: Path, options: ScoreOptions) -> ScoreFile:
    with Image.open(path) as picture:
        check_pixels(picture.size[::-1])
        if picture.mode in ("P", "1") and options.scores_are in (None, "labels"):
            return ScoreFile(path, np.asarray(picture), replace(options, scores_are="labels"))
    pixels = open_image(path).pixels(upright=False)
    if pixels.shape[-1] >= 3 and (pixels[..., 1:3] != pixels[..., :1]).any():
        raise InputError(
            "it is a colour picture, not scores; give the images first and the scores second, "
            "and save labels as a palette or grey PNG"
        )
    return ScoreFile(path, pixels[..., 0], options)
