"""COCO's JSON files, as streams. Annotation files are objects, and result files are lists."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from spcrf import InputError
from spcrf_cli.errors import reading
from spcrf_cli.formats.json_stream import JsonStream

Json = dict[str, Any]

ANNOTATIONS, IMAGES = "annotations", "images"


def is_coco(path: Path) -> bool:
    return path.suffix.lower() == ".json" and not path.is_dir()


def entries(path: Path, section: str) -> Iterator[Json]:
    """Yield the `ANNOTATIONS` or the `IMAGES`. A result file has only the former."""
    return (piece[1] for piece in _walk(path) if isinstance(piece, tuple) and piece[0] == section)


def rewritten(path: Path, change: Callable[[Json], Json]) -> Iterator[bytes]:
    """Yield the file in pieces, with each annotation changed and all else as it is."""
    for piece in _walk(path):
        if isinstance(piece, tuple):
            section, entry = piece
            piece = _text(change(entry) if section == ANNOTATIONS else entry)
        yield piece.encode()


def _walk(path: Path) -> Iterator[str | tuple[str, Json]]:
    """Yield each annotation and image with its section's name, and between them the file's text."""
    with reading(path, "COCO JSON"), path.open(encoding="utf-8-sig") as file:
        stream = JsonStream(file)
        if stream.peek() == "[":
            yield from _section(stream, ANNOTATIONS)
        else:
            keys: list[str] = []
            for key in stream.keys():  # noqa: SIM118
                yield f"{',' if keys else '{'}{_text(key)}:"
                keys.append(key)
                if key in (ANNOTATIONS, IMAGES):
                    yield from _section(stream, key)
                else:
                    yield _text(stream.value())
            if ANNOTATIONS not in keys and IMAGES not in keys:
                raise InputError(f"it holds {keys[:8]} but no annotations; export it as COCO JSON")
            yield "}"
        stream.finish()
        yield "\n"


def _section(stream: JsonStream, name: str) -> Iterator[str | tuple[str, Json]]:
    yield "["
    for index, entry in enumerate(stream.items()):
        if not isinstance(entry, dict):
            raise InputError(f"entry {index} of its {name} is no object; export it as COCO JSON")
        yield ",\n" if index else "\n"
        yield name, entry
    yield "]"


def _text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
