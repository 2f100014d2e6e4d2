"""NumPy's .npy and .npz files."""

import math
import pickle
import zipfile
from functools import cache, partial
from pathlib import Path
from typing import IO

import numpy as np

from spcrf import InputError
from spcrf._shared.arrays import Shape
from spcrf_cli.formats.pickles import load_arrays
from spcrf_cli.formats.windows import check_length, decoded_whole, stored_raw


def open_npy(path: Path, allow_pickle: bool) -> object:
    with path.open("rb") as file:
        shape, fortran, dtype = _read_header(file)
        if dtype.hasobject:
            return _unpickle(file, allow_pickle)
        return stored_raw(path, file.tell(), shape, dtype, fortran)


def open_npz(path: Path, allow_pickle: bool) -> dict[str, object]:
    content: dict[str, object] = {}
    with zipfile.ZipFile(path) as archive:
        if not archive.namelist():
            raise InputError("it holds no array; save it again")
        for member in archive.namelist():
            with archive.open(member) as file:
                shape, _, dtype = _read_header(file)
                name = member.removesuffix(".npy")
                if not dtype.hasobject:
                    size = file.tell() + math.prod(shape) * dtype.itemsize
                    check_length(size, archive.getinfo(member).file_size)
                    load = cache(partial(_load_member, path, name))
                    content[name] = decoded_whole(path, shape, dtype, load)
                elif isinstance(item := _unpickle(file, allow_pickle), dict):
                    content.update(item)
    return content


def _read_header(file: IO[bytes]) -> tuple[Shape, bool, np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _unpickle(file: IO[bytes], allow_pickle: bool) -> object:
    if not allow_pickle:
        return load_arrays(file)
    content = pickle.load(file, encoding="latin1")
    return content.item() if content.size == 1 else list(content)


def _load_member(path: Path, name: str) -> np.ndarray:
    with np.load(path) as archive:
        return archive[name]
