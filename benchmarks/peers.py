"""Peers that cannot share spcrf's environment, each installed once into one of its own."""

import json
import subprocess
import sys
import venv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PEERS = Path(__file__).parents[1] / "build" / "peers"


def peer_python(name: str, *installs: Sequence[str]) -> Path:
    """Return the interpreter of ``build/peers/NAME``, making that environment if need be.

    Each of `installs` holds the arguments of one ``pip install``; they run in order.
    """
    folder = PEERS / name
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    record, wanted = folder / "installed.json", json.dumps(installs)
    if not record.exists() or record.read_text() != wanted:
        print(f"Installing {name} into {folder}", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True, symlinks=sys.platform != "win32")
        for arguments in installs:
            pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
            subprocess.run([*pip, *arguments], check=True, stdout=sys.stderr)
        record.write_text(wanted)
    return python


def run_peer(python: Path, script: str, *arguments: object) -> Any:
    """Run source code under a peer's interpreter, and return the JSON that it prints last."""
    command = [str(python), "-c", script, *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])
