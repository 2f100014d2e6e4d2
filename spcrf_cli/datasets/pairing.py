"""Which files belong together: those with one stem, a relative path without its extension."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from spcrf import InputError
from spcrf_cli.errors import FileError, describe, reading
from spcrf_cli.formats import NIFTI, format_of, open_raster, sidecars
from spcrf_cli.formats.text import longest_ending, read_text

log = logging.getLogger("spcrf")

_BAND = re.compile(r"(.+)_(0\d{3})")  # as nnU-Net names the files of one image
MOST_BAND_FILES = 8  # where only the names suggest it


class Item(NamedTuple):
    """One input. Its `name` is a stem as the source spells it; several items may share a file."""

    role: str
    name: str
    path: Path
    band: int | None = None  # its number, if an image has a file for each band


Items = dict[str, list[Item]]  # by stem


class Source(NamedTuple):
    """A folder or one file, its lower-case extensions, and its items' role, as messages put it."""

    root: Path
    extensions: Collection[str]
    role: str
    select: Callable[[list[Item]], list[Item]] = list  # drops the items that do not count
    has_bands: bool = False  # whether CASE_0000 and CASE_0001 may be one image

    def items(self, exclude: Collection[Path], errors: list[OSError]) -> Iterator[Item]:
        """Yield the items, and add to `errors` for each folder that cannot be listed."""
        root, skipped = self.root, {Path(os.path.realpath(each)) for each in exclude}
        for path in [root] if root.is_file() else _walk(root, skipped, errors):
            name = "/".join(path.parts[len(root.parts) :]) or path.name
            if extension := longest_ending(name.lower(), self.extensions):
                yield Item(self.role, name[: -len(extension)], path)


@dataclass(frozen=True, slots=True)
class Pair:
    """An item from each source, or the `problem` that prevents it. A batch fails the latter."""

    stem: str
    items: tuple[Item, ...] = ()
    problem: str | None = None

    def __hash__(self) -> int:
        return hash(self.stem)  # Paths are slow to hash.

    def __getitem__(self, role: str) -> Path:
        (path,) = self.all(role)
        return path

    def all(self, role: str) -> list[Path]:
        return [item.path for item in self.items if item.role == role]

    @property
    def paths(self) -> list[Path]:
        return [item.path for item in self.items]

    @property
    def dependencies(self) -> list[Path]:
        """Every file that a result depends on."""
        return [
            *self.paths,
            *(file for path in self.paths for file in sidecars.find(path).values()),
        ]

    @property
    def spelling(self) -> str:
        """The stem with its accents as the first item has them."""
        decomposed = unicodedata.normalize("NFD", self.stem)
        return decomposed if self.items and decomposed in self.items[0].name else self.stem


def pair_files(
    *sources: Source,
    stems: Sequence[str] | None = None,
    suffixes: Sequence[str] = (),
    exclude: Collection[Path] = (),
) -> list[Pair]:
    """Return a pair for each stem of the first source, in order of stem.

    Spare items in the other sources are only counted. Single files pair with each other whatever
    their names, and select their stem from a folder. `stems`, which may keep their extensions and
    endings, are paired instead. `suffixes` are endings to drop, such as ``_GT``; where some of a
    source's names have one, only those count. `exclude` has folders and files to pass over.
    """
    # One source may lie inside another.
    exclude = [*exclude, *(source.root for source in sources if source.root.is_dir())]
    errors: list[OSError] = []  # in the other sources, they show as missing files
    found = [_find(source, exclude, errors if source is sources[0] else []) for source in sources]
    found = [_without(suffixes, files) or files for files in found]
    single = [s.root.is_file() and len(files) == 1 for s, files in zip(sources, found, strict=True)]
    if sources[0].has_bands and not single[0] and _are_bands_of_scans(found[0]):
        found[0] = _with_bands(found[0], sources[0].root)
    for index in range(1, len(sources)):
        if single[0] and single[index]:
            found[index] = dict(zip(found[0], found[index].values(), strict=True))
        else:
            _align(found, sources, index)

    wanted = set(found[single.index(True) if any(single) else 0])
    if stems is not None:
        names = {
            normalize(item.name): stem
            for files in found
            for stem, items in files.items()
            for item in items
        } | {stem: stem for stem in found[0]}
        extensions = [extension for source in sources for extension in source.extensions]
        wanted = {_listed(entry, names, extensions) for entry in stems}
    elif not any(single):
        for source, files in zip(sources[1:], found[1:], strict=True):
            if wanted.isdisjoint(files):
                log.info(f"No name matches: {source.root} has {min(files)}, not {min(wanted)}")
            elif spare := len(files.keys() - wanted):
                log.info(f"Left out {spare} of the {len(files)} files in {source.root}: no match")
    unlisted = [
        Pair(Path(error.filename).name, problem=describe(error))
        for error in errors
        if stems is None
    ]
    return [_pair(stem, sources, found) for stem in sorted(wanted)] + unlisted


def read_list(path: Path) -> list[str]:
    """Read a file of stems, one a line."""
    with reading(path, "UTF-8 text"):
        lines = read_text(path).splitlines()
        if not (entries := [line.strip() for line in lines if line.strip()]):
            raise InputError("the list is empty; give one name a line")
    return entries


def _find(source: Source, exclude: Collection[Path], errors: list[OSError]) -> Items:
    files: Items = {}
    for item in source.select([*source.items(exclude, errors)]):
        files.setdefault(normalize(item.name), []).append(item)
    if not files:
        expected = ", ".join(sorted(source.extensions))
        raise FileError(f"{source.root}: found no {source.role}; expected {expected}")
    return files


def _walk(folder: Path, skipped: set[Path], errors: list[OSError]) -> Iterator[Path]:
    """Yield the visible files. Links are followed, except back to a folder above."""
    here = folder.resolve()
    skipped = skipped | {here}
    try:
        with os.scandir(folder) as entries:
            # An entry's own `is_dir` raises for a link that loops or leads where we may not look.
            visible = [
                (e.name, os.path.isdir(e) if e.is_symlink() else e.is_dir())  # noqa: PTH112
                for e in entries
                if not e.name.startswith(".")
            ]
    except OSError as error:
        errors.append(error)
        return
    skipped_files = {path.name for path in skipped if path.parent == here}
    for name, is_folder in visible:
        path = folder / name
        if is_folder and path.resolve() not in skipped:
            yield from _walk(path, skipped, errors)
        elif not is_folder and name not in skipped_files:
            yield path


def normalize(stem: str) -> str:
    # macOS and Linux spell accented names with different code points.
    return unicodedata.normalize("NFC", stem)


def _without(suffixes: Sequence[str], files: Items) -> Items:
    """Return the files whose stems end in one of `suffixes`, under the shortened stems."""
    shortened: Items = {}
    for stem, items in files.items():
        if (suffix := longest_ending(stem, suffixes)) is not None:
            shortened.setdefault(stem.removesuffix(suffix), []).extend(items)
    return shortened


def _flattened(files: Items) -> Items:
    """mmsegmentation saves every prediction in one folder, whatever folders the images are in."""
    flat: Items = {}
    for stem, items in files.items():
        flat.setdefault(stem.rpartition("/")[2], []).extend(items)
    return flat


def _with_bands(files: Items, root: Path) -> Items:
    """Gather CASE_0000, CASE_0001 and so on under CASE."""
    log.info(f"Reading CASE_0000, CASE_0001 and so on in {root} as the bands of CASE")
    cases: Items = {}
    for stem, items in sorted(files.items()):
        band = _BAND.fullmatch(stem)
        numbered = [item._replace(band=int(band[2])) for item in items] if band else items
        cases.setdefault(band[1] if band else stem, []).extend(numbered)
    return cases


def _are_bands_of_scans(files: Items) -> bool:
    """With no scores to name the cases, tell bands from numbered scans by their count and size."""
    cases: dict[str, list[Path]] = {}
    for stem, (item, *_) in sorted(files.items()):
        band = _BAND.fullmatch(stem)
        if not (band and format_of(item.path) in NIFTI):
            return False
        cases.setdefault(band[1], []).append(item.path)
        if int(band[2]) != len(cases[band[1]]) - 1:
            return False
    paths, *others = cases.values()
    if others or len(paths) > MOST_BAND_FILES:
        return bool(others) and len(paths) <= MOST_BAND_FILES
    try:
        return len({open_raster(path, "an image").size for path in paths}) == 1
    except InputError:  # the batch reports it
        return False


def _align(found: list[Items], sources: Sequence[Source], index: int) -> None:
    """Where a source shares no stem with the first, drop an added ending, or its folders."""
    if not found[0].keys().isdisjoint(found[index]):
        return
    cases = (band[1] for band in map(_BAND.fullmatch, found[index]) if band and int(band[2]))
    if sources[index].has_bands and not found[0].keys().isdisjoint(cases):
        found[index] = _with_bands(found[index], sources[index].root)
        return
    for longer, shorter in ((index, 0), (0, index)):
        endings = Counter(
            stem[separator.start() :]
            for stem in found[longer]
            for separator in re.finditer(r"[-_. /]", stem)
            if stem[: separator.start()] in found[shorter]
        )
        root = sources[longer].root
        if len(endings) > 1:
            choices = ", ".join(ending for ending, _ in endings.most_common(4))
            raise FileError(f"{root}: its names add several endings ({choices}); pick --suffix")
        if endings:
            (ending,) = endings
            log.info(f"Pairing the names in {root} without their ending {ending}")
            # The sources before this one already go by the first one's stems.
            for each in [index] if longer == index else range(index):
                found[each] = _without([ending, ""], found[each])
            return
    if not found[0].keys().isdisjoint(flat := _flattened(found[index])):
        log.info(f"Pairing the names in {sources[index].root} without their folders")
        found[index] = flat


def _listed(entry: str, stems: Mapping[str, str], extensions: Collection[str]) -> str:
    name = normalize(entry).replace("\\", "/").removeprefix("./")
    extension = longest_ending(name.lower(), extensions) or Path(name).suffix
    return stems.get(name) or stems.get(name[: -len(extension)]) or name


def _pair(stem: str, sources: Sequence[Source], found: Sequence[Items]) -> Pair:
    items: list[Item] = []
    for source, files in zip(sources, found, strict=True):
        matches = files.get(stem, [])
        bands = [item.band for item in matches]
        if None not in bands and len(set(bands)) == len(bands):
            if missing := set(range(len(bands))).difference(bands):
                cause = f"{matches[0].path}: its band {stem}_{min(missing):04} is missing"
                return Pair(stem, problem=f"{cause}; add it, or pick one band with --suffix")
        elif len(matches) > 1:
            names = " and ".join(sorted(str(item.path) for item in matches))
            return Pair(stem, problem=f"{names}: two files with one stem; move or rename one")
        if not matches:
            problem = (
                f"{items[0].path if items else stem}: no {source.role} of that name in "
                f"{source.root}; add it, or choose the names with --list or --suffix"
            )
            return Pair(stem, problem=problem)
        items += matches
    return Pair(stem, tuple(items))
