"""An image with its scores and segments, lined up with each other."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from spcrf._shared.arrays import Shape
from spcrf._shared.colors import Colors
from spcrf._shared.errors import InputError
from spcrf.scores import Decision, Scores, place
from spcrf_cli.datasets.images import ImageFile, ImageOptions, open_bands, open_image
from spcrf_cli.datasets.pairing import Pair, Source
from spcrf_cli.datasets.score_folders import score_source
from spcrf_cli.datasets.scores import ScoreFileOptions, decide, open_scores
from spcrf_cli.errors import FileError, naming
from spcrf_cli.formats import Use, extensions
from spcrf_cli.formats.raster import UPRIGHT, Raster

SCORES, IMAGE, LAYER = "score file", "image", "segment file"  # roles in a pair
EXIF_QUESTION = (
    "the scores suit it either way; give --exif apply if the network saw it upright (as OpenCV "
    "reads it, and Pillow a TIFF), or --exif ignore if it saw it as stored (as GDAL and tifffile "
    "read it, and Pillow any other file)"
)


def sources(images: Path, scores: Path, layers: Iterable[Path] = ()) -> list[Source]:
    """Return what to pair: the scores, which drive, then the images and the layers."""
    together = images.is_dir() and images.samefile(scores)
    arrays = extensions(Use.ARRAY) if together else set()
    return [
        score_source(scores, arrays or extensions(Use.SCORES), SCORES),
        Source(images, extensions(Use.IMAGE) - arrays, IMAGE, has_bands=True),
        *(Source(layer, extensions(Use.LAYER), LAYER) for layer in layers),
    ]


@dataclass(frozen=True)
class Inputs:
    """Settled scores, and an image that is not yet decoded."""

    scores: Scores
    image: ImageFile
    options: ImageOptions
    upright: bool
    like: Raster  # what the mask takes its place from

    @property
    def shape(self) -> Shape:
        return self.image.upright_shape if self.upright else self.image.shape

    def colors(self) -> Colors:
        return self.image.colors(self.options, self.upright)

    def layer(self, path: Path) -> np.ndarray:
        """Read a segment-filtered image or a map of segment ids."""
        layer = open_image(path, len(self.shape), self.image.raster)
        if not self.upright and layer.orientation != self.image.orientation:
            raise FileError(
                f"{path}: it lacks the orientation tag of its image, so it may be turned "
                "another way; make it with `spcrf segment --exif ignore`"
            )
        pixels = layer.pixels(self.upright)
        if pixels.shape[:-1] != self.shape:
            raise FileError(
                f"{path}: its size is {pixels.shape[:-1]} but the image's is {self.shape}; "
                "segment this image again"
            )
        return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


@dataclass(frozen=True)
class Reader:
    """Opens pairs of scores and an image."""

    image_options: ImageOptions
    score_options: ScoreFileOptions
    decision: Decision | None = None

    def decided(self, pairs: Sequence[Pair], count_classes: bool = False) -> "Reader":
        """Return a reader for this batch. Give it all pairs, so that every shard decides alike.

        To `count_classes`, it reads every label map, since each may lack some.
        """
        whole = [pair for pair in pairs if not pair.problem]
        decision = decide(
            lambda pair, so_far: self._unplaced(pair, so_far).scores,
            whole,
            lambda pair, so_far: self._unplaced(pair, so_far).colors().values,
        )
        if count_classes and not decision.channels:
            counts = [2]
            for pair in whole:
                with suppress(InputError):  # the batch reports it
                    counts.append(self._unplaced(pair, decision).scores.classes)
            decision = decision._replace(classes=max(counts))
        return replace(self, decision=decision)

    def open(self, pair: Pair) -> Inputs:
        inputs = self._unplaced(pair, self.decision)
        with naming(pair[SCORES]):
            scores = place(inputs.scores, self.decision, lambda: inputs.colors().values)
        return replace(inputs, scores=scores)

    def _unplaced(self, pair: Pair, decision: Decision | None) -> Inputs:
        image = open_bands(pair.all(IMAGE), self.image_options.ndim)
        file = open_scores(pair[SCORES], self.score_options, image.raster)
        upright = image.is_seen_upright(
            self.image_options.exif,
            partial(file.suits, decision=decision),
            EXIF_QUESTION,
        )
        shape = image.upright_shape if upright else image.shape
        is_turned = upright and image.orientation != UPRIGHT
        scores = file.read(shape, decision, None if is_turned else image.raster.place)
        like = image.raster
        if not like.place and file.raster and file.raster.place and scores.shape[1:] == shape:
            like = file.raster
        options = replace(self.image_options, spacing=image.spacing(self.image_options))
        return Inputs(scores, image, options, upright, like)
