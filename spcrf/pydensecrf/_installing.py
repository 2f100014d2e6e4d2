"""Answering to the name `pydensecrf`. A search path reaches workers; `sys.modules` does not."""

import os
import sys
from pathlib import Path

import spcrf.pydensecrf
from spcrf._shared.errors import InputError

_ALIAS = str(Path(__file__).with_name("_alias"))


def install() -> None:
    """Make ``import pydensecrf`` give the drop-in, in this process and in all that it starts.

    It hides any real pydensecrf from them, and writes nothing to disk.
    """
    if sys.modules.get("pydensecrf") not in (None, spcrf.pydensecrf):
        raise InputError(
            "pydensecrf itself is already imported; call spcrf.pydensecrf.install() before "
            "importing the package that uses it"
        )
    sys.path[:] = _with_alias(sys.path)
    os.environ["PYTHONPATH"] = python_path()


def python_path() -> str:
    """Return this process's PYTHONPATH, with the drop-in at its front."""
    given = os.environ.get("PYTHONPATH")
    return os.pathsep.join(_with_alias(given.split(os.pathsep) if given else []))


def _with_alias(folders: list[str]) -> list[str]:
    return [_ALIAS, *(folder for folder in folders if folder != _ALIAS)]
