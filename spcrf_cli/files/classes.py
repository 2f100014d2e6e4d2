"""Read class lists and label maps, as people write them and spreadsheets export them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spcrf.errors import InputError
from spcrf.metrics.labels import LARGEST_ID, UNLABELLED

_GAP = r"[\s,;:|=]+"
_COLOR = rf"[(\[]?\s*(?P<r>\d+){_GAP}(?P<g>\d+){_GAP}(?P<b>\d+)\s*[)\]]?|#(?P<hex>[0-9a-fA-F]{{6}})"
_ID = r"(?P<id>-?\d+)[.)]?"
_NAME = r"(?P<name>.*?[^\W\d].*?)"
_CLASS_LINES = [
    re.compile(pattern)
    for pattern in (
        rf"(?:{_ID}{_GAP})?{_NAME}{_GAP}(?:{_COLOR})[:]*",
        rf"(?:{_ID}{_GAP})?(?:{_COLOR}){_GAP}{_NAME}",
        rf"(?P<name>\d+){_GAP}(?:{_COLOR})",
        rf"(?:{_ID}{_GAP})?(?P<name>.+)",
    )
]
_HEADINGS = frozenset(
    [
        "class",
        "classes",
        "label",
        "labels",
        "category",
        "categories",
        "name",
        "names",
        "id",
        "index",
        "color",
        "colour",
        "rgb",
        "hex",
        "r",
        "g",
        "b",
        "red",
        "green",
        "blue",
    ]
)
_VOID_WORDS = ("void", "ignore", "none")
_MAP_LINE = re.compile(
    r"(?:(?P<first>-?\d+)(?:(?:-|\.\.)(?P<last>\d+))?|(?P<rest>\*))"
    rf"[\s,;:|=>→]+(?:->\s*)?(?P<new>-?\d+|{'|'.join(_VOID_WORDS)})",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Classes:
    """The classes' names in id order and, if the file gives them, their (C, 3) colours."""

    names: tuple[str, ...]
    colors: np.ndarray | None = None


def read_classes(path: Path) -> Classes:
    """Read a file with one class a line, in id order: a name, then optionally R G B."""
    lines = _read_lines(path)
    if lines and _HEADINGS.issuperset(re.findall(r"[^\W_]+", lines[0][1].lower())):
        del lines[: _is_header(lines)]
    # labelme starts its list with a line for the id -1.
    lines = [(number, line) for number, line in lines if line != "__ignore__"]
    if not lines:
        raise InputError(f"{path} names no classes. Write one name a line, in id order.")

    rows = [_parse_class(line) for _, line in lines]
    if all(row["id"] for row in rows):
        rows = _in_id_order(path, rows)
    else:  # a number at the start of some lines is part of the name, as in "2 seater"
        rows = [row | {"name": f"{row['id']} {row['name']}"} if row["id"] else row for row in rows]
    names = tuple(row["name"] for row in rows)
    colors = [_color(row) for row in rows]
    if not any(colors):
        return Classes(names)
    for name, color in zip(names, colors, strict=True):
        if not color or max(color) > 255:
            raise InputError(
                f"{path}: {name!r} needs a colour like the other classes: R G B, each 0 to 255. "
                "If the line is not a class, start it with #."
            )
    return Classes(names, np.array(colors, np.uint8))


def read_label_map(path: Path) -> dict[int, int]:
    """Read lines of "TRUTH_ID CLASS_ID". The first may be a range or *, the second "void"."""
    label_map: dict[int, int] = {}
    rest = {}
    lines = _read_lines(path)
    while lines and not re.search(r"(?<!\w)\d|\*", lines[0][1]):  # a title or a header
        del lines[0]
    for number, line in lines:
        match = _MAP_LINE.fullmatch(line.partition("#")[0].strip())
        if not match:
            raise InputError(
                f"{path}, line {number}: expected an id in the truth and then its class, "
                f"as in '7 0' or '0 void', but found {line!r}."
            )
        new = UNLABELLED if match["new"].lower() in _VOID_WORDS else int(match["new"])
        if match["rest"]:
            rest = dict.fromkeys(range(LARGEST_ID + 1), new)
            continue
        first, last = int(match["first"]), int(match["last"] or match["first"])
        if not first <= last <= LARGEST_ID:
            raise InputError(f"{path}, line {number}: ids run upwards, to {LARGEST_ID} at most.")
        for old in range(first, last + 1):
            if label_map.setdefault(old, new) != new:
                raise InputError(f"{path}, line {number}: {old} is mapped twice. Keep one line.")
    if not label_map:
        raise InputError(f"{path} maps no ids. Write lines such as '7 0' or '0 void'.")
    return rest | label_map


def _read_lines(path: Path) -> list[tuple[int, str]]:
    """Return the numbered lines that say something, without a spreadsheet's quotes and padding."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() == ".json":
            return list(enumerate(_json_lines(json.loads(text)), 1))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    lines = (" ".join(line.replace('"', "").split()).strip(",; ") for line in text.splitlines())
    return [
        (number, line)
        for number, line in enumerate(lines, 1)
        if line and not re.match(r"#(?![0-9a-fA-F]{6}\b)|sep=", line)
    ]


def _json_lines(content: object) -> list[str]:
    """Spell a JSON list or mapping, or a Hugging Face ``config.json``, as lines of text."""
    if isinstance(content, dict):
        content = content.get("id2label", content)
    if isinstance(content, list) and all(isinstance(name, str) for name in content):
        return [f"{index} {name}" for index, name in enumerate(content)]
    if isinstance(content, dict) and not any(isinstance(v, dict) for v in content.values()):
        return [
            f"{value} {key}" if isinstance(value, int) and key[-1:].isalpha() else f"{key} {value}"
            for key, value in content.items()
        ]
    raise ValueError('expected ["name", ...] or {"id": "name", ...}')


def _is_header(lines: list[tuple[int, str]]) -> bool:
    """Tell column headings from a class that is called "red", or "B" as in A, B, C."""
    words = re.findall(r"[^\W_]+", lines[0][1].lower())
    return len(words) > 1 or not {"r", "g", "b", "red", "green", "blue"}.intersection(words)


def _parse_class(line: str) -> dict[str, str]:
    match = next(filter(None, (pattern.fullmatch(line) for pattern in _CLASS_LINES)))
    return {"id": "", "r": "", "hex": ""} | match.groupdict("")


def _color(row: dict[str, str]) -> list[int]:
    return [int(row[band]) for band in "rgb"] if row["r"] else list(bytes.fromhex(row["hex"]))


def _in_id_order(path: Path, rows: list[dict[str, str]]) -> list[dict[str, str]]:
    rows = sorted((row for row in rows if int(row["id"]) >= 0), key=lambda row: int(row["id"]))
    if 1 < len(rows) <= 255 and int(rows[-1]["id"]) == 255:  # the void id, listed with the classes
        rows.pop()
    for expected, row in enumerate(rows):
        if int(row["id"]) != expected:
            raise InputError(
                f"{path}: {row['name']!r} has the id {row['id']} where {expected} is due. "
                "List every class once, from 0."
            )
    return rows
