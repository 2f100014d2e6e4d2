"""A folder of ground truth, and what its values mean."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from spcrf import InputError
from spcrf._shared.typing import Integers
from spcrf.metrics import FIGURES, Scorer, Truth, Void, make_scorer
from spcrf.scores.deciding import witnesses
from spcrf_cli.datasets.classes import Classes, read_classes, read_label_map
from spcrf_cli.datasets.images import chosen_spacing
from spcrf_cli.datasets.masks import read_mask
from spcrf_cli.datasets.pairing import Source
from spcrf_cli.errors import naming
from spcrf_cli.formats import Use, extensions, open_raster
from spcrf_cli.formats.raster import Raster

log = logging.getLogger("spcrf")


@dataclass
class TruthFolder:
    root: Path
    void: Void = "auto"
    classes_file: Path | None = None
    label_map: Path | str | None = None
    mean_over: str = "truth"
    voxel_size: Sequence[float] | None = None  # in place of the files' own

    @property
    def source(self) -> Source:
        return Source(self.root, extensions(Use.MASK), "true mask")

    @cached_property
    def classes(self) -> Classes:
        return read_classes(self.classes_file) if self.classes_file else Classes(())

    def scorer(self, paths: Sequence[Path], classes: int | None, **options: Any) -> Scorer:
        """Decide how to score these masks, given as many classes as the predictions show."""
        label_map = (
            read_label_map(self.label_map) if isinstance(self.label_map, Path) else self.label_map
        )
        scorer = make_scorer(
            readable(self.read, paths),
            void=self.void,
            classes=len(self.classes.names) or classes,
            label_map=label_map,
            **options,
        )
        if scorer.white:
            log.info(f"The masks in {self.root} hold two values: two classes, and no void")
        next(witnesses(lambda path: self.prepare(path, scorer), paths), None)
        return scorer

    def prepare(self, path: Path, scorer: Scorer) -> Truth:
        with naming(path):
            is_measured = any(FIGURES[name].by_case for name in scorer.figures)
            spacing = chosen_spacing(self.open(path), self.voxel_size) if is_measured else None
            return scorer.prepare(self.read(path), spacing)

    def open(self, path: Path) -> Raster:
        return open_raster(path, "a mask")

    def read(self, path: Path, like: Raster | None = None) -> Integers:
        return read_mask(path, self.classes.colors, like)


def readable(read: Callable[[Path], Integers], paths: Iterable[Path]) -> Iterator[Integers]:
    """Yield the masks that can be read, for a decision. The batch itself reports the others."""
    for path in paths:
        with suppress(InputError, MemoryError):
            yield read(path)
