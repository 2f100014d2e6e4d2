"""Read class lists and label maps, as people write them and spreadsheets export them."""

import csv
import json
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spcrf import InputError
from spcrf._shared.typing import Bytes
from spcrf.metrics.label_maps import parse_label_map
from spcrf_cli.errors import reading
from spcrf_cli.formats.text import read_text

Row = dict[str, str]  # a class's "name", and perhaps its "id" and "color", as text

_GAP = r"[\s,;:|=]+"
_NUMBER = r"\d+(?:\.0)?"
_ID = rf"(?:(?P<id>-?{_NUMBER})[.)]?{_GAP})?"
_NAME = r"(?P<name>.*?[^\W\d].*?)"
_RGB = rf"[(\[]?\s*{_NUMBER}{_GAP}{_NUMBER}{_GAP}{_NUMBER}\s*[)\]]?"
_COLOR = rf"(?P<color>{_RGB}|#[0-9a-fA-F]{{6}})"
_LINES = (
    rf"{_ID}{_NAME}{_GAP}{_COLOR}:*",  # CVAT ends its lines with two colons
    rf"{_ID}{_COLOR}{_GAP}{_NAME}",
    rf"(?P<name>\d+){_GAP}{_COLOR}",
    rf"{_ID}(?P<name>.+)",
)
_SUM = r"(?i)\s*((grand )?totals?|sum):?$"  # a spreadsheet's last row
_HEADING = (
    r"(?P<name>(class|label|category)?.?names?|class(es)?|labels?|category)"
    r"|(?P<id>(class|label)?.?(id|idx|index))|(?P<color>colou?r|rgb|hex)"
    r"|(?P<r>r|red)|(?P<g>g|green)|(?P<b>b|blue)"
)


class Classes(NamedTuple):
    """The classes' names in id order and, if the file gives them, their (C, 3) colours."""

    names: tuple[str, ...]
    colors: Bytes | None = None


def read_classes(path: Path) -> Classes:
    """Read a file with one class a line, in id order: a name, then optionally R G B."""
    with reading(path, "UTF-8 text"):
        lines = [line for line in _read_lines(path) if _tidy(line)]
        # labelme starts its list with a line for the id -1.
        rows = _in_id_order([row for row in _rows(lines) if row["name"] != "__ignore__"])
        if not rows:
            raise InputError("names no classes; write one name a line, in id order")
        has_colors = any(row.get("color") for row in rows)
        colors = np.array([_color(row) for row in rows], np.uint8) if has_colors else None
        return Classes(tuple(row["name"] for row in rows), colors)


def read_label_map(path: Path) -> dict[int, int]:
    with reading(path, "UTF-8 text"):
        return parse_label_map(map(_tidy, _read_lines(path)))


def _read_lines(path: Path) -> list[str]:
    """Return a file's lines, with comments blanked. JSON gives a line for each entry."""
    text = read_text(path)
    if not re.match(r'\s*[{\[]\s*["{\[\]}]', text):
        return re.sub(r"(?m)^(\s*?#(?![0-9a-fA-F]{6}\b)|sep=).*", "", text).splitlines()
    try:
        content = json.loads(text)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from error
    pairs = list(
        enumerate(content)
        if isinstance(content, list)
        else content.get("id2label", content).items()
    )
    if any(isinstance(value, dict) for _, value in pairs):
        raise InputError('expected ["name", ...] or {"id": "name", ...}')
    return [
        f"{value} {key}"
        if isinstance(value, int) and not str(key)[-1:].isdigit()
        else f"{key} {value}"
        for key, value in pairs
    ]


def _tidy(text: str) -> str:
    """Remove a spreadsheet's quotes and padding."""
    return " ".join(text.replace('"', "").split()).strip(",; ")


def _rows(lines: list[str]) -> list[Row]:
    """Read by column if a line near the top has headings, or else by the look of each line."""
    for top, line in enumerate(lines[:4]):
        delimiter = next((mark for mark in "\t;,|" if mark in line), " ")
        header, *body = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True)
        matches = (re.fullmatch(_HEADING, _tidy(cell).lower()) for cell in header)
        keys = [match.lastgroup or "" if match else "" for match in matches]
        # A lone heading elsewhere is a class called "label" or "name tag".
        is_sure = sum(map(bool, keys)) > 1 or (top == 0 and (delimiter != " " or len(keys) == 1))
        if "name" in keys and is_sure:
            if delimiter != " " or max(map(len, body), default=0) == len(keys) > 1:
                return [_table_row(keys, cells) for cells in body if not re.match(_SUM, cells[0])]
            lines = lines[top + 1 :]  # names with spaces
            break
    patterns = list(map(re.compile, _LINES))
    return [
        next(filter(None, (p.fullmatch(_tidy(line)) for p in patterns))).groupdict("")
        for line in lines
    ]


def _table_row(keys: list[str], cells: list[str]) -> Row:
    row = dict.fromkeys(keys, "") | dict(zip(keys, map(_tidy, cells), strict=False))
    if not row["name"] or not re.fullmatch(f"-?{_NUMBER}", row.get("id", "0")):
        raise InputError(
            f"the row {' '.join(cells)!r} lacks a name or an id; if it is no class, start it with #"
        )
    return {"color": " ".join(row.get(band, "") for band in "rgb").strip()} | row


def _color(row: Row) -> list[int]:
    text = row.get("color", "")
    if re.fullmatch(r"#?[0-9a-fA-F]{6}", text):
        return list(bytes.fromhex(text.removeprefix("#")))
    color = [int(float(band)) for band in re.findall(_NUMBER, text)]
    if re.fullmatch(_RGB, text) and max(color) <= 255:
        return color
    raise InputError(
        f"{row['name']!r} needs a colour like the other classes: R G B, each 0 to 255; "
        "if the line is not a class, start it with #"
    )


def _in_id_order(rows: list[Row]) -> list[Row]:
    if not all(row.get("id") for row in rows):
        # A number that starts only some lines is part of the name, as in "2 seater".
        return [row | {"name": f"{row.get('id', '')} {row['name']}".strip()} for row in rows]
    # Lists often include the void id, as -1 or 255.
    rows = [row for row in rows if 0 <= float(row["id"]) != (255 if len(rows) <= 255 else -1)]
    rows.sort(key=lambda row: float(row["id"]))
    for expected, row in enumerate(rows):
        if float(row["id"]) != expected:
            raise InputError(
                f"{row['name']!r} has the id {row['id']} where {expected} is due; "
                "list every class once, from 0"
            )
    return rows
