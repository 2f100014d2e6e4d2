"""Errors as the command line shows them: one line with the file, the cause and the remedy."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spcrf import InputError
from spcrf._shared.errors import OpenQuestion

_KEYWORD = re.compile(r'`(\w+)=([^`]*)`((?:(?:,| or) "\w+")*)')  # with any other choices


class FileError(InputError):
    """An `InputError` that names its file."""


class FileQuestion(FileError, OpenQuestion):
    """An `OpenQuestion` that names its file."""


class DiskFull(FileError):
    """No further file can be written either."""


def describe(error: BaseException) -> str:
    """Return one line, in the command line's own words."""
    if isinstance(error, InputError):
        text = as_options(str(error))
    elif isinstance(error, MemoryError):
        text = "out of memory; lower --jobs, or use a machine with more"
    elif isinstance(error, OSError) and error.filename:
        text = f"{error.filename}: {error.strerror}"
    elif isinstance(error, OSError):
        text = str(error)
    else:
        text = f"{type(error).__name__}: {error}"
    return " ".join(text.splitlines())


def as_options(text: str) -> str:
    """Spell the library's keywords as options: `fit="crop"` becomes ``--fit crop``."""
    return _KEYWORD.sub(_as_option, text)


def _as_option(keyword: re.Match[str]) -> str:
    name, value, others = keyword.groups()
    value = {"True": "", "None": "none"}.get(value, re.sub(r"""["'()\[\] ]""", "", value))
    return f"--{name.replace('_', '-')} {value}".rstrip() + others.replace('"', "")


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put `path` before the message of any `InputError` that names no file yet."""
    try:
        yield
    except FileError:
        raise
    except OpenQuestion as question:
        raise FileQuestion(f"{path}: {question}", question.option, question.choices) from question
    except InputError as error:
        raise FileError(f"{path}: {error}") from error


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Turn whatever a decoder raises into a `FileError`. `what` is, say, "an image"."""
    with naming(path):
        try:
            if path.stat().st_size == 0:
                raise InputError("the file is empty; save or copy it again")
            yield
        except (InputError, MemoryError):
            raise
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise InputError(f"{error.strerror}; check the path and its permissions") from error
        except Exception as error:
            cause = str(error).partition("\n")[0].partition(". ")[0] or type(error).__name__
            raise InputError(
                f"cannot be read as {what} ({cause}); "
                "it is cut short, damaged or of another format, so save or copy it again"
            ) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal to store a file into a `FileError`."""
    try:
        yield
    except OSError as error:
        cause = f"{path}: cannot be written ({error.strerror})"
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFull(f"{cause}; free some space, and run again to finish") from error
        raise FileError(f"{cause}; choose a place where you may write") from error
