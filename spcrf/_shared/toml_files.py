"""Opening the versioned TOML files that store parameters and models."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from spcrf._shared.errors import InputError
from spcrf._shared.typing import FilePath

T = TypeVar("T")


def read_toml(path: FilePath, parse: Callable[[dict[str, Any]], T], what: str) -> T:
    """Return ``parse`` of a file's table. Every refusal names the file, ``what`` it should be."""
    try:
        return parse(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: cannot read the {what}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save the {what} as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: not valid TOML: {error}; write one setting a line, as name = 1.5"
        ) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def check_format_version(found: object, supported: int) -> None:
    if type(found) is not int:
        raise InputError(f"format_version must be a bare whole number, not {found!r}")
    if found != supported:
        raise InputError(
            f"format_version is {found}, but this spcrf reads {supported}; upgrade spcrf"
        )
