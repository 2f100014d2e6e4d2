"""Open score files, and decide once for a batch what `spcrf.scores` leaves open in one file."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from spcrf import InputError
from spcrf._shared.limits import check_pixels
from spcrf.scores import AmbiguousScores, ScoreOptions, Scores, as_scores, is_activation_maps
from spcrf_cli.errors import FileError, naming, raise_if_all_ask_for_an_option, reading
from spcrf_cli.formats.arrays import ARRAY_EXTENSIONS, open_arrays, pick_array
from spcrf_cli.formats.images import TIFF_EXTENSIONS, open_image
from spcrf_cli.formats.windows import FileArray

log = logging.getLogger("spcrf")

T = TypeVar("T")

SCORE_EXTENSIONS = (*ARRAY_EXTENSIONS, *TIFF_EXTENSIONS, ".png")

WHOLE_BYTES = 2**26  # larger scores are read a window at a time
WITNESSES, MOST_CANDIDATES = 4, 32  # a batch's decision rests on this many files, out of so many


@dataclass(frozen=True)
class ScoreFileOptions(ScoreOptions):
    key: str | None = None
    allow_pickle: bool = False


class Decision(NamedTuple):
    """How a batch's clear files read, and so how to read those that leave it open."""

    kind: str | None = None
    class_axis: str | None = None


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
        kind, class_axis = decision or Decision()
        with_axis = replace(self.options, class_axis=self.options.class_axis or class_axis)
        with naming(self.path):
            for options in (self.options, with_axis):
                with suppress(AmbiguousScores):
                    scores = as_scores(self.content, shape, options)
                    # One channel of logits can stay within 0..1, and pass for probabilities.
                    if not (kind == "logits" != scores.kind and scores.class_axis is None):
                        return scores
            kind = self.options.scores_are or kind
            return as_scores(self.content, shape, replace(with_axis, scores_are=kind))

    def suits(self, shape: tuple[int, ...], decision: Decision | None = None) -> bool:
        """Tell whether the scores could be those of an image of this shape."""
        try:
            self.read(shape, decision)
        except FileError as error:
            return isinstance(error.__cause__, AmbiguousScores)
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
    """Read a few of the items, print what they show, and return it.

    Raises
    ------
    InputError
        If all that were tried ask for an option. Other errors are left for the batch to list.
    """
    seen: list[Decision] = []
    errors: list[InputError] = []
    has_maps = False
    for item in items[:: math.ceil(len(items) / MOST_CANDIDATES) or 1]:
        try:
            scores = read(item)
        except InputError as error:
            errors.append(error)
            continue
        seen.append(Decision(scores.kind, scores.class_axis))
        has_maps |= scores.kind != "labels" and not scores.from_network
        if len(seen) == WITNESSES:
            break
    if not seen:
        raise_if_all_ask_for_an_option(errors)
        return Decision()
    kinds, axes = (sorted(set(filter(None, column))) for column in zip(*seen, strict=True))
    if "logits" in kinds and not axes:
        kinds = ["logits"]
    layout = f", classes {' or '.join(axes)}" if axes else ""
    reading_as = "activation maps (see --background)" if has_maps else " or ".join(kinds) + layout
    log.info(f"Reading {what} as {reading_as}")
    return Decision(*(found[0] if len(found) == 1 else None for found in (kinds, axes)))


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
