"""The text that people write: in files, and as their names."""

from collections.abc import Iterable
from pathlib import Path

from spcrf import InputError


def longest_ending(name: str, endings: Iterable[str]) -> str | None:
    """Return the longest of `endings` that the name has, so that `.nii.gz` wins over `.gz`."""
    return max(filter(name.endswith, endings), key=len, default=None)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8 text; save it as UTF-8") from error
