"""All that determines a result: spcrf's version, the settings, and the content of its inputs."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import spcrf

Json = dict[str, Any]


class Input:
    """A file as it is now. It is read only if its size, times or inode differ from a record's."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stat: list[int] = []
        self._digest: str | None = None
        with suppress(OSError):  # whatever reads the file says what is wrong with it
            status = path.stat()
            # The change time moves even when a copy preserves the size and the modification time.
            self.stat = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]

    def digest(self) -> str | None:
        if not self._digest and self.stat and self.stat[0]:  # a pipe has no size, and would block
            import xxhash  # SHA-256 would take as long as refining

            with suppress(OSError), self.path.open("rb") as file:
                self._digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
        return self._digest

    def matches(self, entry: Json) -> bool:
        if self.stat and self.stat[: len(entry["stat"])] == entry["stat"]:
            self._digest = self._digest or entry["xxh3"]
            return True
        return self.stat[:1] == entry["stat"][:1] and (entry["xxh3"] or "") == self.digest()

    def as_json(self, place: Path) -> Json:
        path = os.path.realpath(self.path)
        with suppress(ValueError):  # on another drive
            path = os.path.relpath(path, os.path.realpath(place))
        return {"path": Path(path).as_posix(), "stat": self.stat, "xxh3": self.digest()}


class Recipe(NamedTuple):
    settings: Json
    inputs: Sequence[Input] = ()

    @classmethod
    def of(cls, settings: Mapping[str, object], paths: Sequence[Path] = ()) -> "Recipe":
        return cls(json.loads(json.dumps(settings, default=str))).with_inputs(paths)

    def with_inputs(self, paths: Sequence[Path]) -> "Recipe":
        return Recipe(self.settings, [*map(Input, paths), *self.inputs])

    def read_inputs(self) -> None:
        """Take the digests before the work, so that a file that changes during it shows later."""
        for each in self.inputs:
            each.digest()

    def has_settings_of(self, recorded: Json) -> bool:
        return (recorded["version"], recorded["settings"]) == (spcrf.__version__, self.settings)

    def has_inputs_of(self, recorded: Json) -> bool:
        entries = recorded["inputs"]
        return len(entries) == len(self.inputs) and all(map(Input.matches, self.inputs, entries))

    def as_json(self, place: Path) -> Json:
        """Return it for a record, with paths from the output's folder."""
        inputs = [each.as_json(place) for each in self.inputs]
        return {"version": spcrf.__version__, "settings": self.settings, "inputs": inputs}
