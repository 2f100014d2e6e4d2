"""Records of how outputs were made. That of ``out/a/b.png`` is ``out/a/.spcrf/b.mask.json``.

A record tells whether its file is up to date or stale, and whether it is spcrf's to replace. None
is shared, so runs need no lock.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from spcrf_cli.running.recipes import Input, Json, Recipe

FORMAT = 2
FOLDER = ".spcrf"


@dataclass
class Record:
    """`files` describes the output, and then any file that it was to replace."""

    path: Path
    recipe: Json | None = None
    files: list[Json] = field(default_factory=list)
    stale: bool = False

    @classmethod
    def read(cls, path: Path) -> "Record":
        """Return the record at `path`. One that is missing or unreadable claims nothing."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            content = _migrated(json.loads(path.read_bytes()))
            if content["format"] == FORMAT:
                return cls(path, content["recipe"], content["files"], content["stale"])
        return cls(path)

    def save(self) -> None:
        content = {
            "format": FORMAT,
            "stale": self.stale,
            "recipe": self.recipe,
            "files": self.files,
        }
        with self.scratch() as part:
            part.write_text(json.dumps(content))
            part.replace(self.path)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a name for a file that is then renamed, or else deleted."""
        part = Path(f"{self.path}.{os.urandom(4).hex()}.part")
        try:
            yield part
        except BaseException:
            part.unlink(missing_ok=True)
            raise

    @property
    def place(self) -> Path:
        return self.path.parent.parent

    def locate(self, file: Json) -> Path:
        return self.place / Path(file["name"]).name

    def own_files(self) -> list[Json]:
        """Return the files that are there as spcrf wrote them."""
        return list({file["name"]: file for file in self.files if self._is_intact(file)}.values())

    def own_paths(self) -> list[Path]:
        return list(map(self.locate, self.own_files()))

    def stale_paths(self) -> list[Path]:
        """Return the files that a run set out to replace, and did not."""
        is_half_done = len(self.files) > 1 and not self._is_intact(self.files[0])
        return self.own_paths() if self.stale or is_half_done else []

    def confirm(self, recipe: Recipe) -> bool:
        """Tell whether the file is there, unchanged, and made from `recipe`.

        If so it is not stale, and the record learns what a copy or a chmod has changed, so that
        the next run need not read the files again.
        """
        made = self.recipe
        if not (made and recipe.has_settings_of(made) and recipe.has_inputs_of(made)):
            return False
        file, *older = self.files
        renamed = (old for old in older if old["name"] != file["name"])  # a kill can leave one
        if not self._is_intact(file) or any(map(self._is_intact, renamed)):
            return False
        stats = [_stat(self.locate(file)), *(each.stat for each in recipe.inputs)]
        if self.stale or stats != [each["stat"] for each in (file, *made["inputs"])]:
            self.recipe, file["stat"] = recipe.as_json(self.place), stats[0]
            self.mark(stale=False)
        return True

    def has_outlived_inputs(self) -> bool:
        """Tell whether a file that the output was made from has changed or gone."""
        entries = self.recipe["inputs"] if self.recipe else ()
        return not all(Input(self.place / entry["path"]).matches(entry) for entry in entries)

    def mark(self, *, stale: bool) -> None:
        self.stale = stale
        try:
            self.save()
        except OSError:
            # A full disk still lets a word be changed in place. A read-only one needs no mark.
            with suppress(OSError), self.path.open("r+b") as file:
                if stale and (start := file.read(64).find(b'"stale": false')) >= 0:
                    file.seek(start)
                    file.write(b'"stale":  true')

    def _is_intact(self, file: Json) -> bool:
        path = self.locate(file)
        with suppress(OSError):
            return path.is_file() and (_stat(path) == file["stat"] or _sha(path) == file["sha256"])
        return False


def describe_file(path: Path, name: str) -> Json:
    return {"name": name, "stat": _stat(path), "sha256": _sha(path)}


def byproducts(root: Path) -> list[Path]:
    """Return the pictures and probabilities that spcrf wrote below a folder of its masks."""
    paths = list(root.rglob(f"{FOLDER}/*.*.json"))
    if not any(path.name.endswith(".mask.json") for path in paths):
        return []
    roles = ".overlay.json", ".probabilities.json", ".cutout.json", ".instance.json"
    others = (path for path in paths if path.name.endswith(roles))
    return [own for path in others for own in Record.read(path).own_paths()]


def stale_among(paths: list[Path]) -> set[Path]:
    """Return those of some files that their records call stale."""
    stale: set[Path] = set()
    split = [os.path.split(path) for path in paths]  # Text is faster, for every input.
    starts = {name.partition(".")[0] for _, name in split}
    for folder in {folder for folder, _ in split}:
        for record in Path(folder, FOLDER).glob("*.json"):
            if record.name.partition(".")[0] in starts:
                stale.update(Record.read(record).stale_paths())
    return stale.intersection(paths) if stale else stale


def _migrated(content: Json) -> Json:
    """Format 1 knew an input by its absolute path, size and times, and nothing as stale."""
    if content["format"] != 1:
        return content
    for entry in (content["recipe"] or {}).get("inputs", ()):
        entry.update(stat=[entry.pop("size"), *entry.pop("times")], xxh3=None)
    return content | {"format": FORMAT, "stale": False}


def _stat(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _sha(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
