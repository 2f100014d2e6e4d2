"""Which image file a COCO annotation belongs to."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from spcrf._shared.arrays import Shape
from spcrf._shared.errors import InputError
from spcrf_cli.datasets.inputs import IMAGE
from spcrf_cli.datasets.pairing import Item, Source, normalize
from spcrf_cli.formats import Use, extensions
from spcrf_cli.formats.coco import Json

# Only COCO's own names tell an id. Other files' numbers need not be their ids.
_COCO_NUMBER = re.compile(r"(?:COCO_\w+_)?(\d{12})")


class Listed(NamedTuple):
    """An image as a COCO file names it, and the size that it states."""

    name: str
    size: Shape | None = None


class ImageFinder:
    """The files of a folder, by their ids and names. It gives out no file beyond that folder."""

    def __init__(self, root: Path, listing: Iterable[Json], exclude: Collection[Path]) -> None:
        self._root = root
        self._listed = {str(entry.get("id")): _as_listed(entry) for entry in listing}
        self._by_name: dict[str, list[Item]] = {}
        self._by_number: dict[str, list[Item]] = {}
        items = list(Source(root, extensions(Use.IMAGE), IMAGE).items(exclude, []))
        stems = Counter(item.name for item in items)
        for item in items:
            stem, base = item.name, item.name.rpartition("/")[2]
            whole = stem + item.path.name[len(base) :]
            item = item._replace(name=whole if stems[stem] > 1 else stem)
            # A leading slash marks the whole path from the root.
            for name in f"/{stem}", f"/{whole}", *_tails(stem)[1:], *_tails(whole)[1:]:
                self._by_name.setdefault(normalize(name), []).append(item)
            if number := _COCO_NUMBER.fullmatch(base):
                self._by_number.setdefault(str(int(number[1])), []).append(item)

    def listed(self, annotation: Json) -> Listed:
        """Return what the file says of an annotation's image."""
        key = annotation.get("image_id")
        if listed := self._listed.get(str(key)):
            return listed
        if self._listed:
            raise InputError(f"the image id {key!r} is not among the `images`; add it there")
        if name := annotation.get("file_name"):  # as ultralytics adds
            return Listed(str(name))
        if key is None and self._root.is_file():
            return Listed(self._root.name)
        if isinstance(key, str) and not key.isdigit():
            return Listed(key)
        if found := self._by_number.get(str(key)):
            return Listed(found[0].path.name)
        if self._by_number and isinstance(key, int):
            return Listed(f"{key:012}")
        raise InputError(
            f"it knows its images only by ids, such as {key!r}; "
            "give `annotations=FILE`, the COCO file that lists their names"
        )

    def find(self, name: str) -> Sequence[Item]:
        """Return the files that a name can mean. Either path may have more leading folders."""
        name = normalize(name).replace("\\", "/")
        exact, *shorter = (f"/{tail}" for tail in _tails(name))
        for each in exact, name, *shorter:
            # An image may have been converted to another format.
            for key in each, posixpath.splitext(each)[0]:
                if found := self._by_name.get(key):
                    return found
        return ()

    def stem_of(self, name: str) -> str:
        """Return what a batch calls an image. One that cannot be found keeps its whole name."""
        found = self.find(name)
        return found[0].name if len(found) == 1 else quote(name, safe="")


def _tails(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _as_listed(entry: Json) -> Listed:
    # LVIS has only addresses.
    name = entry.get("file_name") or entry.get("coco_url") or entry.get("id")
    size = entry.get("height"), entry.get("width")
    is_stated = all(isinstance(side, int | float) and side > 0 for side in size)
    return Listed(str(name), tuple(map(int, size)) if is_stated else None)  # type: ignore[arg-type]
