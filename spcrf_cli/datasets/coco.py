"""A COCO file as an ordinary batch: split into a small file for each image, and joined again.

Memory then grows with the number of images alone, and the batch resumes like any other. Both the
parts and their results hold one line of JSON for each mask, in the order of the COCO file.
"""

import json
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spcrf import InputError
from spcrf_cli.datasets.coco_images import ImageFinder
from spcrf_cli.datasets.pairing import Item, Pair
from spcrf_cli.errors import naming, writing
from spcrf_cli.formats import coco
from spcrf_cli.formats.coco import Json

PART = "annotations"  # its role in a pair
EXTENSION = ".jsonl"
_REFINED, _MASKLESS = "refined", "without a mask"


@dataclass
class CocoSplit:
    """`chosen` holds the stems of the images to refine. None means every image that is named."""

    path: Path
    finder: ImageFinder
    chosen: Collection[str] | None
    counts: Counter[str] = field(default_factory=Counter)  # of annotations, by their fate

    def split(self, folder: Path) -> list[Pair]:
        """Write the parts into a folder of their own, and pair each with its image."""
        pairs: dict[str, Pair] = {}
        names: dict[str, str] = {}
        shutil.rmtree(folder, ignore_errors=True)
        with naming(self.path):
            for annotation in coco.entries(self.path, coco.ANNOTATIONS):
                fate, stem = self._fate(annotation)
                self.counts[fate] += 1
                if stem is None:
                    continue
                listed, part = self.finder.listed(annotation), folder / f"{stem}{EXTENSION}"
                if stem not in pairs:
                    pairs[stem] = self._pair(stem, listed.name, part)
                if names.setdefault(stem, listed.name) != listed.name:
                    both = f"{names[stem]} and {listed.name}"
                    raise InputError(f"{both} lead to one file; give the folder that holds both")
                if not pairs[stem].problem:
                    kept = {key: annotation.get(key) for key in ("id", "segmentation")}
                    _append(part, kept | {"size": listed.size})
            if set(self.counts) == {_MASKLESS}:
                raise InputError(
                    "no annotation has a segmentation, and boxes cannot be refined; give the "
                    "results of a model that predicts masks"
                )
        return [pairs[stem] for stem in sorted(pairs)]

    def joined(self, folder: Path) -> Iterator[bytes]:
        """Yield the COCO file with the results in this folder in place of its own masks."""
        positions: Counter[str] = Counter()

        def with_result(annotation: Json) -> Json:
            if (stem := self._fate(annotation)[1]) is None:
                return annotation
            with (folder / f"{stem}{EXTENSION}").open("rb") as file:
                file.seek(positions[stem])
                result = json.loads(file.readline())
                positions[stem] = file.tell()
            if "bbox" not in annotation and "score" in annotation:
                result.pop("bbox", None)  # pycocotools would then size the detection by its box.
            return annotation | result

        return coco.rewritten(self.path, with_result)

    def summary(self) -> str:
        kept = [f"{count:,} {fate}" for fate, count in self.counts.items() if fate != _REFINED]
        unchanged = f"; unchanged: {', '.join(kept)}" if kept else ""
        return f"{self.counts[_REFINED]:,} annotations refined{unchanged}"

    def _fate(self, annotation: Json) -> tuple[str, str | None]:
        """Return what becomes of an annotation, and if it is to be refined, its image's stem."""
        if annotation.get("iscrowd"):
            return "of crowds", None  # They mark where not to score, and outline no object.
        if not annotation.get("segmentation"):
            return _MASKLESS, None
        stem = self.finder.stem_of(self.finder.listed(annotation).name)
        if self.chosen is not None and stem not in self.chosen:
            return "of other images", None
        return _REFINED, stem

    def _pair(self, stem: str, name: str, part: Path) -> Pair:
        found = self.finder.find(name)
        if len(found) == 1:
            return Pair(stem, (found[0], Item(PART, stem, part)))
        if found:
            names = " and ".join(str(item.path) for item in found[:2])
            return Pair(stem, problem=f"{self.path}: {name} could be {names}; move or rename one")
        remedy = "add it, or choose the images with --list"
        return Pair(stem, problem=f"{self.path}: its image {name} is missing; {remedy}")


def read_part(path: Path) -> list[Json]:
    return list(map(json.loads, path.read_bytes().splitlines()))


def as_part(entries: Collection[Json]) -> bytes:
    return "".join(f"{json.dumps(entry)}\n" for entry in entries).encode()


def _append(part: Path, entry: Json) -> None:
    with writing(part):
        part.parent.mkdir(parents=True, exist_ok=True)
        with part.open("ab") as file:
            file.write(as_part([entry]))
