"""Opening the files that PyTorch saves, which needs the ``torch`` extra."""

from pathlib import Path
from typing import Any

from spcrf._shared.errors import InputError


def read_torch(path: Path, allow_pickle: bool = False) -> Any:
    """Return what the file holds, on the CPU. Only `allow_pickle` lets it run code."""
    try:
        import torch
    except ImportError as error:
        raise InputError("reading it needs PyTorch: pip install 'spcrf[torch]'") from error
    return torch.load(path, map_location="cpu", weights_only=not allow_pickle)
