"""An image with its stack of instance masks, lined up with each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spcrf._shared.arrays import Shape
from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import Bytes
from spcrf.instances.stacks import Stack, read_stack
from spcrf.scores import Decision, Scores, place
from spcrf_cli.datasets.images import ImageFile, ImageOptions, open_image
from spcrf_cli.datasets.inputs import EXIF_QUESTION, IMAGE, SCORES
from spcrf_cli.datasets.pairing import Pair, Source
from spcrf_cli.datasets.scores import ScoreFileOptions, decide
from spcrf_cli.errors import FileError, naming, reading
from spcrf_cli.formats import Use, extensions, open_file, pick
from spcrf_cli.formats.windows import FileArray


def stack_sources(images: Path, stacks: Path) -> list[Source]:
    arrays = extensions(Use.ARRAY)
    shared = arrays if images.is_dir() and images.samefile(stacks) else set()
    return [Source(stacks, arrays, SCORES), Source(images, extensions(Use.IMAGE) - shared, IMAGE)]


class Stacked(NamedTuple):
    image: ImageFile
    upright: bool
    stack: Stack
    outlines: Scores


@dataclass(frozen=True)
class StackReader:
    image_options: ImageOptions
    score_options: ScoreFileOptions
    decision: Decision | None = None

    def decided(self, pairs: Sequence[Pair]) -> "StackReader":
        """Return a reader for this batch. Give it all pairs, so that every shard decides alike."""
        decision = decide(
            lambda pair, so_far: self._unplaced(pair, so_far).outlines,
            [pair for pair in pairs if not pair.problem],
            lambda pair, so_far: self._guide(self._unplaced(pair, so_far)),
            "the instances",
        )
        return replace(self, decision=decision)

    def open(self, pair: Pair) -> Stacked:
        found = self._unplaced(pair, self.decision)
        with naming(pair[SCORES]):
            outlines = place(found.outlines, self.decision, partial(self._guide, found))
        return found._replace(stack=found.stack.placed(outlines))

    def _guide(self, found: Stacked) -> Bytes:
        return found.image.colors(self.image_options, found.upright).values

    def _unplaced(self, pair: Pair, decision: Decision | None) -> Stacked:
        image, masks = open_flat(pair[IMAGE]), _open_masks(pair[SCORES], self.score_options)
        read = partial(read_stack, masks, options=self.score_options, batch=decision)

        def suits(shape: Shape) -> bool:
            try:
                placements = read(shape)[1].placements
            except InputError as error:
                return not (isinstance(error, OpenQuestion) and error.option == "fit")
            assert placements
            return not placements.is_far or len(set(placements.size)) == 1

        with naming(pair[SCORES]):
            is_empty = masks is None or 0 in masks.shape
            exif = self.image_options.exif or ("apply" if is_empty else None)
            upright = image.is_seen_upright(exif, suits, EXIF_QUESTION)
            return Stacked(image, upright, *read(image.upright_shape if upright else image.shape))


def open_flat(path: Path) -> ImageFile:
    image = open_image(path)
    if len(image.shape) != 2:
        raise FileError(
            f"{path}: it is a volume, but instances need flat images; refine its labels"
        )
    return image


def _open_masks(path: Path, options: ScoreFileOptions) -> np.ndarray | FileArray | None:
    with reading(path, "masks"):
        content = open_file(path, options.allow_pickle)
        if isinstance(content, Mapping) and not options.key:  # They may lie beside their boxes.
            stacks = {k: v for k, v in content.items() if len(getattr(v, "shape", ())) > 2}
            content = stacks or content
        if content is None or getattr(content, "shape", None) == (0,):
            return None
        return pick(path, content, options.key).array
