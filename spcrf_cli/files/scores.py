"""Open score files. What their values mean is for `spcrf.scores` to say."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from spcrf import InputError
from spcrf.arrays import as_array
from spcrf_cli.errors import reading
from spcrf_cli.files.activations import Background, is_activations, to_probabilities
from spcrf_cli.files.arrays import NUMPY_EXTENSIONS, TORCH_EXTENSIONS, open_arrays, pick_array
from spcrf_cli.files.images import TIFF_EXTENSIONS, open_image
from spcrf_cli.files.windows import FileArray

ARRAY_EXTENSIONS = (*NUMPY_EXTENSIONS, *TORCH_EXTENSIONS)
SCORE_EXTENSIONS = (*ARRAY_EXTENSIONS, *TIFF_EXTENSIONS, ".png")

WHOLE_BYTES = 2**27  # larger scores are read a window at a time


@dataclass(frozen=True)
class ScoreOptions:
    scores_are: str | None = None
    class_axis: int | None = None
    fit: str | None = None
    confidence: float | None = None
    unknown: int | None = None
    key: str | None = None
    background: Background | None = None
    allow_pickle: bool = False


@dataclass(frozen=True)
class ScoreFile:
    """Scores that may still be unread, and the keywords that their kind of file implies."""

    path: Path
    values: np.ndarray | FileArray
    implied: Mapping[str, Any] = field(default_factory=dict)
    geo_tags: Sequence[tuple[Any, ...]] = ()

    def load(self) -> np.ndarray | FileArray:
        """Return the values: in memory, unless they are large."""
        size = math.prod(self.values.shape) * self.values.dtype.itemsize
        return self.values if size > WHOLE_BYTES else self.values[...]

    def keywords(self, options: ScoreOptions) -> dict[str, Any]:
        """Return how to read the values, as keywords of `spcrf.refine`."""
        names = ("scores_are", "class_axis", "fit", "confidence", "unknown")
        given = {name: value for name in names if (value := getattr(options, name)) is not None}
        return given | dict(self.implied)


def open_scores(path: Path, options: ScoreOptions) -> ScoreFile:
    with reading(path, "scores"):
        if path.suffix.lower() in ARRAY_EXTENSIONS:
            return _open_arrays(path, options)
        if path.suffix.lower() in TIFF_EXTENSIONS:
            return _open_tiff(path)
        return _open_picture(path, options)


def _open_arrays(path: Path, options: ScoreOptions) -> ScoreFile:
    content = open_arrays(path, options.allow_pickle)
    if is_activations(content):
        values = to_probabilities(content, options.background, options.key)
        implied = {"scores_are": "probabilities", "class_axis": 0}
        is_all_background = values.shape[1:] == (1, 1)
        return ScoreFile(path, values, implied | ({"fit": "stretch"} if is_all_background else {}))
    array = pick_array(content, options.key)
    return ScoreFile(path, array if isinstance(array, FileArray) else as_array(array, "the scores"))


def _open_tiff(path: Path) -> ScoreFile:
    from spcrf_cli.files.tiff import open_tiff

    tiff = open_tiff(path)
    file = ScoreFile(path, tiff.pixels, geo_tags=tiff.geo_tags)
    if tiff.photometric == "PALETTE":
        return replace(file, implied={"scores_are": "labels"})
    return file


def _open_picture(path: Path, options: ScoreOptions) -> ScoreFile:
    with Image.open(path) as picture:
        if picture.mode == "P" and options.scores_are in (None, "labels"):
            return ScoreFile(path, np.asarray(picture), {"scores_are": "labels"})
        if picture.mode == "1":
            return ScoreFile(path, np.asarray(picture).astype(np.uint8), {"scores_are": "labels"})
    pixels = open_image(path).pixels(upright=False)
    if pixels.shape[-1] >= 3 and (pixels[..., 1:3] != pixels[..., :1]).any():
        raise InputError("it is a colour picture; save labels as a palette or grey PNG")
    return ScoreFile(path, pixels[..., 0])
