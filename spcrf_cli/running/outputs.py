"""The one way in which commands write: atomically, with a record, and never over an input."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spcrf._shared.arrays import row_slabs
from spcrf_cli.errors import FileError, writing
from spcrf_cli.running.guard import inputs_in
from spcrf_cli.running.recipes import Recipe
from spcrf_cli.running.records import FOLDER, Record, describe_file

WRITE_ATTEMPTS = 3

# An array is saved as .npy. A function yields the pieces of a file too large to hold.
Content = bytes | np.ndarray | Callable[[], Iterable[bytes]]


@dataclass(frozen=True)
class Output:
    """The file for one `stem` in `folder`. Its `role` is a word such as "mask".

    The extension is given on writing, since it can depend on the input. `inputs` is what
    `inputs_in` says of its place; a batch asks once for all its outputs.
    """

    folder: Path
    stem: str
    role: str
    inputs: frozenset[str] | None = None

    @classmethod
    def at(cls, path: Path) -> "Output":
        """Return the output whose whole name the user chose. Write it with no extension."""
        path = Path(os.path.realpath(path)) if path.is_symlink() else path
        return cls(path.parent, path.name, "file")

    @property
    def place(self) -> Path:
        return self.record_path.parent.parent

    @property
    def record_path(self) -> Path:
        base = self.folder / f"{self.stem}.{self.role}.json"
        return base.parent / FOLDER / base.name

    def record(self) -> Record:
        return Record.read(self.record_path)

    def check(self, extension: str = "", *, overwrite: bool = False) -> None:
        """Refuse now what `write` would refuse later."""
        path, own = self._path(extension), self.record().own_paths()
        inputs = inputs_in([self.place])[self.place] if self.inputs is None else self.inputs
        for each in path, *own:
            if each.name.casefold() in inputs:
                raise FileError(f"{each}: the {self.role} would replace its input; write elsewhere")
        if path.exists() and not path.is_file():
            raise FileError(f"{path}: not a regular file; give the name of one")
        # An empty file, which a power cut can leave, holds nothing to lose.
        is_foreign = path not in own and path.exists() and path.stat().st_size
        # Look again before refusing: a parallel run may have just written it.
        if is_foreign and not overwrite and path not in self.record().own_paths():
            raise FileError(
                f"{path}: spcrf did not write this {self.role}, or it has been edited since; "
                "choose another place, or replace it with --overwrite"
            )

    def check_writable(self) -> None:
        """Refuse, before any work, a place in which no file can be made."""
        place = self.place
        nearest = next(path for path in (place, *place.absolute().parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise FileError(f"{place}: cannot be written; choose a place where you may write")

    def write(
        self,
        content: Content,
        extension: str = "",
        recipe: Recipe | None = None,
        *,
        overwrite: bool = False,
    ) -> Path:
        """Put the whole file in place or leave the old one, and return its path."""
        self.check(extension, overwrite=overwrite)
        path = self._path(extension)
        with writing(path):
            self.record_path.parent.mkdir(parents=True, exist_ok=True)
            for _ in range(WRITE_ATTEMPTS - 1):
                with suppress(FileNotFoundError):  # another run swept our unfinished file away
                    return self._replace(path, content, recipe)
            return self._replace(path, content, recipe)

    def _replace(self, path: Path, content: Content, recipe: Recipe | None) -> Path:
        older = self.record().own_files()
        record = Record(self.record_path, recipe and recipe.as_json(self.place))
        with record.scratch() as part:
            _save(part, content)
            # The record goes first and still owns the older file, so that a kill at any point
            # leaves nothing that the next run would take for somebody else's.
            record.files = [describe_file(part, path.name), *older]
            record.save()
            part.replace(path)
        for old in older:
            if old["name"] != path.name:
                record.locate(old).unlink(missing_ok=True)
        return path

    def _path(self, extension: str) -> Path:
        return self.folder / f"{self.stem}{extension}"


def sweep(places: Iterable[Path], outputs: Iterable[Output]) -> None:
    """Delete the unfinished files that killed runs left in these places, for these outputs."""
    parts: list[Path] = []
    for place in places:
        with suppress(OSError):  # writing there will say what is wrong
            parts += (place / FOLDER).glob("*.part")
    records = {output.record_path for output in outputs} if parts else set()
    for part in parts:
        if part.with_name(part.name.rsplit(".", 2)[0]) in records:
            with suppress(OSError):
                part.unlink()


def _save(path: Path, content: Content) -> None:
    with path.open("xb") as file:
        if isinstance(content, np.ndarray):
            # Unlike np.save, this reports why a write failed.
            array = np.require(content, requirements="C")
            header = np.lib.format.header_data_from_array_1_0(array)
            np.lib.format.write_array_header_1_0(file, header)
            values = array.reshape(-1)
            for part in row_slabs(values):
                file.write(values[part].data)
        else:
            file.writelines(content() if callable(content) else [content])
