"""Read class lists and label maps, as people write them and spreadsheets export them."""

import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spcrf._shared.errors import InputError
from spcrf.metrics.labels import LARGEST_ID, UNLABELLED
from spcrf_cli.errors import reading
from spcrf_cli.formats.text import read_text

Row = dict[str, str]  # a class's "name", and perhaps its "id" and "color", as text

_GAP = r"[\s,;:|=]+"
_NUMBER = r"\d+(?:\.0)?"
_ID = rf"(?:(?P<id>-?{_NUMBER})[.)]?{_GAP})?"
_NAME = r"(?P<name>.*?[^\W\d].*?)"
_RGB = rf"[(\[]?\s*{_NUMBER}{_GAP}{_NUMBER}{_GAP}{_NUMBER}\s*[)\]]?"
_COLOR = rf"(?P<color>{_RGB}|#[0-9a-fA-F]{{6}})"
_CLASS_LINES = (
    rf"{_ID}{_NAME}{_GAP}{_COLOR}:*",  # CVAT ends its lines with two colons
    rf"{_ID}{_COLOR}{_GAP}{_NAME}",
    rf"(?P<name>\d+){_GAP}{_COLOR}",
    rf"{_ID}(?P<name>.+)",
)
_HEADINGS = {
    "name": r"(class|label|category)?.?names?|class(es)?|labels?|category",
    "id": r"(class|label)?.?(id|idx|index)",
    "color": r"colou?r|rgb|hex",
    "r": r"r|red",
    "g": r"g|green",
    "b": r"b|blue",
}
_SUM = r"(?:(?:grand )?totals?|sum):?"
_MAP_LINE = (
    rf"(?:(?P<first>-?{_NUMBER})(?:(?:-|\.\.)(?P<last>\d+))?|(?P<rest>\*))\s*-?[\s,;:|=>→]+"
    rf"(?:(?P<new>-?{_NUMBER})|void|ignore)(?:{_GAP}(?:#.*|\D*))?"
)


@dataclass(frozen=True)
class Classes:
    """The classes' names in id order and, if the file gives them, their (C, 3) colours."""

    names: tuple[str, ...]
    colors: np.ndarray | None = None


def read_classes(path: Path) -> Classes:
    """Read a file with one class a line, in id order: a name, then optionally R G B."""
    with reading(path, "UTF-8 text"):
        lines = list(_read_lines(path).values())
        rows = _table_rows(lines)
        if rows is None:
            rows = [_plain_row(_tidy(line)) for line in lines]
        # labelme starts its list with a line for the id -1.
        rows = _in_id_order([row for row in rows if row["name"] != "__ignore__"])
        if not rows:
            raise InputError("names no classes; write one name a line, in id order")
        names = tuple(row["name"] for row in rows)
        if not any(row.get("color") for row in rows):
            return Classes(names)
        return Classes(names, np.array([_color(row) for row in rows], np.uint8))


def read_label_map(path: Path) -> dict[int, int]:
    """Read lines of "TRUTH_ID CLASS_ID". The first may be a range or *, the second "void"."""
    label_map: dict[int, int] = {}
    rest: dict[int, int] = {}
    with reading(path, "UTF-8 text"):
        for number, line in _read_lines(path).items():
            line = _tidy(line).lower()
            if not label_map and not re.search(r"(?<!\w)\d|\*", line):  # a title or a header
                if re.match(rf"(train|new|to|target)\S*?{_GAP}(id|old|from|source|label)", line):
                    raise InputError(f"line {number}: put the column of the truth's own ids first")
                continue
            if not (match := re.fullmatch(_MAP_LINE, line)):
                raise InputError(
                    f"line {number}: expected an id in the truth and then its class, "
                    f"as in '7 0' or '0 void', but found {line!r}"
                )
            new = _whole(match["new"]) if match["new"] else UNLABELLED
            if match["rest"]:
                rest = dict.fromkeys(range(LARGEST_ID + 1), new)
                continue
            first, last = _whole(match["first"]), _whole(match["last"] or match["first"])
            if not UNLABELLED <= first <= last <= LARGEST_ID:
                raise InputError(f"line {number}: ids must run upwards, within 0 to {LARGEST_ID}")
            for old in range(first, last + 1):
                if label_map.setdefault(old, new) != new:
                    raise InputError(f"line {number}: {old} is mapped twice; keep one line")
        if not label_map:
            raise InputError("maps no ids; write lines such as '7 0' or '0 void'")
    return rest | label_map


def _read_lines(path: Path) -> dict[int, str]:
    """Return the lines that are neither blank nor comments, by number."""
    text = read_text(path)
    lines = _json_lines(text) if path.suffix.lower() == ".json" else text.splitlines()
    return {
        number: line
        for number, line in enumerate(lines, 1)
        if _tidy(line) and not re.match(r"\s*#(?![0-9a-fA-F]{6}\b)|sep=", line)
    }


def _json_lines(text: str) -> list[str]:
    """Spell a JSON list or mapping, or a Hugging Face ``config.json``, as lines of text."""
    try:
        content = json.loads(text)
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from error
    if isinstance(content, dict):
        content = content.get("id2label", content)
    if isinstance(content, list) and all(isinstance(name, str) for name in content):
        content = dict(enumerate(content))
    if not isinstance(content, dict) or any(isinstance(v, dict) for v in content.values()):
        raise InputError('expected ["name", ...] or {"id": "name", ...}')
    return [
        f"{value} {key}" if isinstance(value, int) and not key[-1:].isdigit() else f"{key} {value}"
        for key, value in content.items()
    ]


def _tidy(text: str) -> str:
    """Remove a spreadsheet's quotes and padding."""
    return " ".join(text.replace('"', "").split()).strip(",; ")


def _whole(text: str) -> int:
    return int(text.removesuffix(".0"))


def _table_rows(lines: list[str]) -> list[Row] | None:
    """Read by column if a line near the top has headings, and otherwise return None."""
    for top, line in enumerate(lines[:4]):
        delimiter = next((mark for mark in "\t;,|" if mark in line), " ")
        header, *body = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True)
        columns = {
            key: index
            for index, cell in enumerate(header)
            for key, pattern in _HEADINGS.items()
            if re.fullmatch(pattern, _tidy(cell).lower())
        }
        if "name" not in columns:
            continue
        if len(header) == 1 and top == 0:
            return [_plain_row(_tidy(line)) for line in lines[1:]]
        # Otherwise it is a class called "label" or "name tag".
        if len(columns) > 1 or (top == 0 and delimiter != " "):
            if delimiter == " " and any(len(cells) > len(header) for cells in body):
                return [_plain_row(_tidy(line)) for line in lines[top + 1 :]]  # names with spaces
            return _checked([_table_row(cells, columns) for cells in body], body)
    return None


def _checked(rows: list[Row], body: list[list[str]]) -> list[Row]:
    """Leave out a spreadsheet's line of sums, and refuse other rows that are no class."""
    is_sum = body and any(re.fullmatch(_SUM, _tidy(cell).lower()) for cell in body[-1])
    if is_sum and not re.fullmatch(_NUMBER, rows[-1].get("id", "")):
        rows = rows[:-1]
    for row, cells in zip(rows, body, strict=False):
        if not row["name"] or not re.fullmatch(f"-?{_NUMBER}", row.get("id", "0")):
            raise InputError(
                f"the row {' '.join(cells)!r} lacks a name or an id; "
                "if it is not a class, start it with #"
            )
    return rows


def _table_row(cells: list[str], columns: dict[str, int]) -> Row:
    row = {key: _tidy("".join(cells[index : index + 1])) for key, index in columns.items()}
    bands = [row[band] for band in "rgb" if band in row]
    return row | {"color": " ".join(bands).strip()} if bands else row


def _plain_row(line: str) -> Row:
    match = next(filter(None, (re.fullmatch(pattern, line) for pattern in _CLASS_LINES)))
    return match.groupdict("")


def _color(row: Row) -> list[int]:
    text = row.get("color", "")
    if re.fullmatch(r"#?[0-9a-fA-F]{6}", text):
        return list(bytes.fromhex(text.removeprefix("#")))
    if re.fullmatch(_RGB, text):
        color = [_whole(band) for band in re.findall(_NUMBER, text)]
        if max(color) <= 255:
            return color
    raise InputError(
        f"{row['name']!r} needs a colour like the other classes: R G B, each 0 to 255; "
        "if the line is not a class, start it with #"
    )


def _in_id_order(rows: list[Row]) -> list[Row]:
    if not all(re.fullmatch(f"-?{_NUMBER}", row.get("id", "")) for row in rows):
        # A number that starts only some lines is part of the name, as in "2 seater".
        return [row | {"name": f"{row.get('id', '')} {row['name']}".strip()} for row in rows]
    numbered = sorted((_whole(row["id"]), place) for place, row in enumerate(rows))
    # Lists often include the void id, as -1 or 255.
    numbered = [(n, place) for n, place in numbered if n >= 0 and (n != 255 or len(rows) > 255)]
    for expected, (number, place) in enumerate(numbered):
        if number != expected:
            raise InputError(
                f"{rows[place]['name']!r} has the id {number} where {expected} is due; "
                "list every class once, from 0"
            )
    return [rows[place] for _, place in numbered]
