"""Outputs that are written atomically, each with a record of how it was made.

The record of the mask ``out/a/b.png`` is ``out/a/.spcrf/b.mask.json``. It tells whether the mask
is up to date, and whether it is spcrf's to replace. No record is shared, so runs need no lock.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import spcrf
from spcrf._shared.arrays import row_slabs
from spcrf_cli.errors import FileError, writing
from spcrf_cli.running.guard import inputs_in

FORMAT = 1
FOLDER = ".spcrf"
WRITE_ATTEMPTS = 3

Content = bytes | np.ndarray  # an array is saved as .npy


def recipe(inputs: Iterable[Path], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return all that determines an output. Call this before the inputs are read."""
    described = {"version": spcrf.__version__, "settings": settings}
    return json.loads(json.dumps(described, default=str)) | {"inputs": list(map(identify, inputs))}


def identify(path: Path) -> dict[str, Any]:
    """Return what changes when an input does."""
    # The change time moves even when a copy preserves the size and the modification time.
    status = path.stat()
    return {
        "path": str(path.resolve()),
        "size": status.st_size,
        "times": [status.st_mtime_ns, status.st_ctime_ns],
    }


@dataclass(frozen=True)
class Output:
    """The file for one `stem` in `folder`. Its `role` is a word such as "mask".

    The extension is given on writing, since it can depend on the input.
    """

    folder: Path
    stem: str
    role: str
    inputs: frozenset[str] = frozenset()  # the names beside it that `inputs_in` protects

    @classmethod
    def at(cls, path: Path) -> "Output":
        """Return the output whose whole name the user chose. Write it with no extension."""
        if path.exists() and not path.is_file():
            raise FileError(f"{path}: not a regular file; give the name of one")
        path = path.resolve() if path.is_symlink() else path
        return cls(path.parent, path.name, "file", inputs_in([path.parent])[path.parent])

    @property
    def place(self) -> Path:
        return (self.folder / self.stem).parent

    @property
    def record_path(self) -> Path:
        base = self.folder / f"{self.stem}.{self.role}.json"
        return base.parent / FOLDER / base.name

    def is_current(self, recipe: Mapping[str, Any]) -> bool:
        """Return whether the file is there, unchanged, and was made from `recipe`."""
        record = self._read_record()
        return record.get("recipe") == recipe and self._is_intact(record["files"][0])

    def has_outlived_inputs(self) -> bool:
        """Return whether a file that this one was made from has changed or gone."""
        inputs = (self._read_record().get("recipe") or {}).get("inputs", ())
        try:
            return any(identify(Path(each["path"])) != each for each in inputs)
        except OSError:
            return True

    def check(self, extension: str = "", *, overwrite: bool = False) -> None:
        """Refuse now what `write` would refuse later."""
        path, own = self._path(extension), self._own_files()
        for each in path, *map(self._locate, own):
            if each.name.casefold() in self.inputs:
                raise FileError(f"{each}: the {self.role} would replace its input; write elsewhere")
        if not overwrite:
            self._refuse_foreign(path, own)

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
        recipe: Mapping[str, Any] | None = None,
        *,
        overwrite: bool = False,
    ) -> Path:
        """Put the whole file in place or leave the old one, and return its path."""
        self.check(extension, overwrite=overwrite)
        path, older = self._path(extension), self._own_files()
        with writing(path):
            self.record_path.parent.mkdir(parents=True, exist_ok=True)
            for attempts_left in reversed(range(WRITE_ATTEMPTS)):
                try:
                    self._replace(path, content, recipe, older)
                    break
                except FileNotFoundError:  # another run swept our unfinished file away
                    if not attempts_left:
                        raise
        return path

    def paths(self) -> list[Path]:
        """Return the file, if it is there as spcrf wrote it."""
        return list(map(self._locate, self._own_files()))

    def discard(self) -> None:
        """Delete the file, if it is as spcrf wrote it."""
        for path in self.paths():
            if path.name.casefold() not in self.inputs:
                path.unlink(missing_ok=True)

    def _replace(
        self, path: Path, content: Content, recipe: Mapping[str, Any] | None, older: list[dict]
    ) -> None:
        part, record_part = (
            Path(f"{self.record_path}.{os.urandom(4).hex()}.part") for _ in range(2)
        )
        try:
            _save(part, content)
            file = {"name": path.name, "stat": _stat(part), "sha256": _digest(part)}
            # The record goes first and still owns the older file, so that a kill at any point
            # leaves nothing that the next run would take for somebody else's.
            record = {"format": FORMAT, "recipe": recipe, "files": [file, *older]}
            record_part.write_text(json.dumps(record))
            record_part.replace(self.record_path)
            for old in older:
                if old["name"] != path.name:
                    self._locate(old).unlink(missing_ok=True)
            part.replace(path)
        except BaseException:
            part.unlink(missing_ok=True)
            record_part.unlink(missing_ok=True)
            raise

    def _path(self, extension: str) -> Path:
        return self.folder / f"{self.stem}{extension}"

    def _locate(self, file: Mapping[str, Any]) -> Path:
        return self.place / Path(file["name"]).name

    def _read_record(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            record = json.loads(self.record_path.read_bytes())
            if record["format"] == FORMAT:
                return record
        return {}

    def _own_files(self) -> list[dict]:
        intact = filter(self._is_intact, self._read_record().get("files", ()))
        return list({file["name"]: file for file in intact}.values())

    def _is_intact(self, file: Mapping[str, Any]) -> bool:
        path = self._locate(file)
        return path.is_file() and (_stat(path) == file["stat"] or _digest(path) == file["sha256"])

    def _refuse_foreign(self, path: Path, own: Sequence[Mapping[str, Any]]) -> None:
        # An empty file, which a power cut can leave, holds nothing to lose.
        if not path.exists() or not path.stat().st_size:
            return
        # Look again before refusing: a parallel run may have just written it.
        if not any(file["name"] == path.name for file in own or self._own_files()):
            raise FileError(
                f"{path}: spcrf did not write this {self.role}, or it has been edited since; "
                "choose another place, or replace it with --overwrite"
            )


def sweep(outputs: Iterable[Output]) -> None:
    """Delete the unfinished files that killed runs left for these outputs."""
    records: dict[Path, set[str]] = defaultdict(set)
    for output in outputs:
        records[output.record_path.parent].add(output.record_path.name)
    for folder, names in records.items():
        for part in folder.glob("*.part"):
            if part.name.rsplit(".", 2)[0] in names:
                part.unlink(missing_ok=True)


def byproducts(root: Path) -> list[Path]:
    """Return the overlays and probabilities that spcrf wrote below a folder of its masks."""
    outputs: dict[str, list[Output]] = defaultdict(list)
    for record in root.rglob(f"{FOLDER}/*.*.json"):
        stem, _, role = record.stem.rpartition(".")
        outputs[role].append(Output(record.parent.parent, stem, role))
    others = outputs["overlay"] + outputs["probabilities"] if outputs["mask"] else []
    return [path for output in others for path in output.paths()]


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
            file.write(content)


def _stat(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
