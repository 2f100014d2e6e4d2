"""The files of `torch.save`."""

import pickle
from pathlib import Path

from spcrf._shared.torch_files import read_torch
from spcrf_cli.formats.pickles import could_run_code


def open_pt(path: Path, allow_pickle: bool) -> object:
    try:
        return read_torch(path, allow_pickle)
    except pickle.UnpicklingError as error:
        if "unsupported global" not in str(error).lower():
            raise ValueError("not a file of tensors") from error
        raise could_run_code("tensors") from error
