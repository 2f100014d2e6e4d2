"""Which files belong together: those with one stem, a relative path without its extension."""

import logging
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from spcrf import InputError
from spcrf_cli.errors import FileError, reading
from spcrf_cli.formats.text import read_text

log = logging.getLogger("spcrf")

Files = dict[str, list[Path]]


class Source(NamedTuple):
    """A folder or one file, the lower-case extensions to look for, and a noun for messages."""

    root: Path
    extensions: Collection[str]
    noun: str


@dataclass(frozen=True, slots=True)
class Pair:
    """One file from each source, or the `problem` that prevents it. A batch fails the latter."""

    stem: str
    paths: tuple[Path, ...] = ()
    problem: str | None = None

    @property
    def spelling(self) -> str:
        """The stem with its accents as the first file's name has them."""
        decomposed = unicodedata.normalize("NFD", self.stem)
        return decomposed if self.paths and decomposed in self.paths[0].as_posix() else self.stem


def pair_files(
    *sources: Source,
    stems: Sequence[str] | None = None,
    suffixes: Sequence[str] = (),
    exclude: Collection[Path] = (),
) -> list[Pair]:
    """Return a pair for each stem of the first source, in order of stem.

    Parameters
    ----------
    sources
        The first drives: spare files in the others are only counted. Single files pair with each
        other whatever their names, and select their stem from a folder.
    stems
        Pair these instead. An entry may keep its extension and its ending.
    suffixes
        Endings to drop, such as ``_GT``. Where some of a source's names have one, only those count.
    exclude
        Folders and files to pass over, such as the output.
    """
    # One source may lie inside another.
    exclude = [*exclude, *(source.root for source in sources if source.root.is_dir())]
    found = [_find(source, exclude) for source in sources]
    found = [_without(suffixes, files) or files for files in found]
    single = [source.root.is_file() for source in sources]
    for index in range(1, len(sources)):
        if single[0] and single[index]:
            found[index] = dict(zip(found[0], found[index].values(), strict=True))
        else:
            _align(found, sources, index)

    wanted = set(found[single.index(True) if any(single) else 0])
    if stems is not None:
        names = {
            _stem(path, source): stem
            for source, files in zip(sources, found, strict=True)
            for stem, paths in files.items()
            for path in paths
        } | {stem: stem for stem in found[0]}
        wanted = {_listed(entry, names) for entry in stems}
    elif not any(single):
        for source, files in zip(sources[1:], found[1:], strict=True):
            if wanted.isdisjoint(files):
                log.info(f"No name matches: {source.root} has {min(files)}, not {min(wanted)}")
            elif spare := len(files.keys() - wanted):
                log.info(f"Left out {spare} of the {len(files)} files in {source.root}: no match")
    return [_pair(stem, sources, found) for stem in sorted(wanted)]


def read_list(path: Path) -> list[str]:
    """Read a file of stems, one a line."""
    with reading(path, "UTF-8 text"):
        lines = read_text(path).splitlines()
        if not (entries := [line.strip() for line in lines if line.strip()]):
            raise InputError("the list is empty; give one name a line")
    return entries


def _find(source: Source, exclude: Collection[Path]) -> Files:
    root, extensions, noun = source
    files: Files = defaultdict(list)
    paths = [root] if root.is_file() else _walk(root, {path.resolve() for path in exclude})
    for path in paths:
        if path.suffix.lower() in extensions:
            files[_stem(path, source)].append(path)
    if not files:
        raise FileError(f"{root}: found no {noun}; expected {', '.join(sorted(extensions))}")
    return dict(files)


def _walk(folder: Path, skipped: set[Path]) -> Iterator[Path]:
    """Yield the visible files. Links are followed, except back to a folder above."""
    here = folder.resolve()
    skipped = skipped | {here}
    with os.scandir(folder) as entries:
        visible = [(e.name, e.is_dir()) for e in entries if not e.name.startswith(".")]
    for name, is_folder in visible:
        path = folder / name
        if is_folder and path.resolve() not in skipped:
            yield from _walk(path, skipped)
        elif not is_folder and here / name not in skipped:
            yield path


def _stem(path: Path, source: Source) -> str:
    return _normalize("/".join((*path.parts[len(source.root.parts) : -1], path.stem)))


def _normalize(stem: str) -> str:
    # macOS and Linux spell accented names with different code points.
    return unicodedata.normalize("NFC", stem)


def _without(suffixes: Sequence[str], files: Files) -> Files:
    """Return the files whose stems end in one of `suffixes`, under the shortened stems."""
    shortened: Files = {}
    longest_first = sorted(suffixes, key=len, reverse=True)
    for stem, paths in files.items():
        if (suffix := next(filter(stem.endswith, longest_first), None)) is not None:
            shortened.setdefault(stem.removesuffix(suffix), []).extend(paths)
    return shortened


def _align(found: list[Files], sources: Sequence[Source], index: int) -> None:
    """Where a source shares no stem with the first, drop the ending that one of the two adds."""
    if not found[0].keys().isdisjoint(found[index]):
        return
    for longer, shorter in ((index, 0), (0, index)):
        endings = Counter(
            stem[separator.start() :]
            for stem in found[longer]
            for separator in re.finditer(r"[-_. ]", stem)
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


def _listed(entry: str, stems: Mapping[str, str]) -> str:
    name = _normalize(entry).replace("\\", "/").removeprefix("./")
    return stems.get(name) or stems.get(name.rpartition(".")[0]) or name


def _pair(stem: str, sources: Sequence[Source], found: Sequence[Files]) -> Pair:
    paths: list[Path] = []
    for source, files in zip(sources, found, strict=True):
        matches = files.get(stem, [])
        if len(matches) > 1:
            names = " and ".join(sorted(map(str, matches)))
            return Pair(stem, problem=f"{names}: two files with one stem; move or rename one")
        if not matches:
            problem = (
                f"{paths[0] if paths else stem}: no {source.noun} of that name in {source.root}; "
                "add it, or choose the names with --list or --suffix"
            )
            return Pair(stem, problem=problem)
        paths += matches
    return Pair(stem, tuple(paths))
