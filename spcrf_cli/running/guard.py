"""No command writes over an input. A command's own parameters say what its inputs are."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import click

from spcrf import InputError
from spcrf_cli.datasets.pairing import Source
from spcrf_cli.formats import Use, extensions, is_named_as


def inputs_in(folders: Iterable[Path]) -> dict[Path, frozenset[str]]:
    """Return each folder's names, case-folded, that lead to an input of the running command.

    Those are the files that it names, and every image, mask or array in the folders that it names,
    whether or not this run reads them.
    """
    present = {folder: _identified(_listing(folder)) for folder in set(folders)}
    inputs = set(_identified(_inputs()).values()) if any(present.values()) else set()
    return {
        folder: frozenset(path.name.casefold() for path in files if files[path] in inputs)
        for folder, files in present.items()
    }


def check_folders(outputs: Mapping[str, Path]) -> None:
    """Refuse a file's name, and a folder where results would be taken for inputs."""
    for role, folder in outputs.items():
        if is_named_as(folder, Use.IMAGE) and not folder.is_dir():
            raise InputError(f"{folder} looks like a file; name a folder for the {role} files")
        if folder.exists() and any(map(folder.samefile, _given(exists=True))):
            raise InputError(f"{folder} is an input folder; write the {role} files to another")


def _given(**kind: bool) -> Iterator[Path]:
    """Yield the values of the command's parameters whose `click.Path` has these attributes."""
    if context := click.get_current_context(silent=True):
        for parameter in context.command.params:
            if (
                isinstance(parameter.type, click.Path)
                and kind.items() <= vars(parameter.type).items()
            ):
                value = context.params[parameter.name or ""]
                values = value if isinstance(value, tuple) else [value]
                yield from (each for each in values if isinstance(each, Path))


def _inputs() -> Iterator[Path]:
    outputs = list(_given(exists=False, file_okay=False))
    for root in _given(exists=True):
        yield root
        yield from (item.path for item in Source(root, extensions(Use.ANY), "").items(outputs, []))


def _listing(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from folder.iterdir()


def _identified(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    """Tell files apart by their device and inode, which no link or spelling changes."""
    identities = {}
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            identities[path] = status.st_dev, status.st_ino
    return identities
