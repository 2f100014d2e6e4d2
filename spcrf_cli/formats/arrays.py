"""Open .npy, .npz, PyTorch and MATLAB files. Each holds an array, or a dictionary of them."""

import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.torch_files import read_torch
from spcrf_cli.formats.pickles import load_arrays
from spcrf_cli.formats.windows import FileArray, stored_raw

NUMPY_EXTENSIONS = (".npy", ".npz")
TORCH_EXTENSIONS = (".pt", ".pth")
ARRAY_EXTENSIONS = (*NUMPY_EXTENSIONS, *TORCH_EXTENSIONS, ".mat")


def open_arrays(path: Path, allow_pickle: bool = False) -> Any:
    """Return what the file holds. Plain NumPy arrays come as `FileArray`, still unread."""
    extension = path.suffix.lower()
    if extension in TORCH_EXTENSIONS:
        return _load_torch(path, allow_pickle)
    if extension == ".npz":
        return _open_npz(path, allow_pickle)
    if extension == ".mat":
        from scipy.io import loadmat

        return {name: value for name, value in loadmat(path).items() if np.size(value) > 1}
    with path.open("rb") as file:
        shape, fortran, dtype = _read_header(file)
        if dtype.hasobject:
            return _unpickle(file, allow_pickle)
        return stored_raw(path, file.tell(), shape, dtype, fortran)


def pick_array(content: Any, key: str | None = None, remedy: str = "pick one with --key") -> Any:
    """Return the array under `key`, or else the only one that has two axes or more."""
    if isinstance(content, list | tuple):
        content = dict(enumerate(content))
    if not isinstance(content, Mapping):
        content, key = {"": content}, None
    arrays = {str(name): value for name, value in content.items() if _is_plane(value)}
    if not arrays:
        raise InputError("it holds no array with rows and columns; save it as a NumPy array")
    if key in arrays:
        return arrays[key]
    if key is None and len(arrays) == 1:
        return arrays.popitem()[1]
    held = ", ".join(f"{name} {tuple(array.shape)}" for name, array in list(arrays.items())[:8])
    message = f"it holds {held}{f' but no {key}' if key else ''}; {remedy}"
    raise OpenQuestion(message, "key", tuple(arrays))


def _is_plane(value: Any) -> bool:
    return len(getattr(value, "shape", ())) >= 2


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _unpickle(file: IO[bytes], allow_pickle: bool) -> Any:
    if not allow_pickle:
        return load_arrays(file)
    content = pickle.load(file, encoding="latin1")
    return content.item() if content.size == 1 else list(content)


def _open_npz(path: Path, allow_pickle: bool) -> dict[str, Any]:
    content = {}
    with zipfile.ZipFile(path) as archive:
        if not archive.namelist():
            raise InputError("it holds no array; save it again")
        for member in archive.namelist():
            with archive.open(member) as file:
                shape, _, dtype = _read_header(file)
                name = member.removesuffix(".npy")
                if not dtype.hasobject:
                    content[name] = _member(path, name, shape, dtype)
                elif isinstance(item := _unpickle(file, allow_pickle), dict):
                    content.update(item)
    return content


def _member(path: Path, name: str, shape: tuple[int, ...], dtype: np.dtype) -> FileArray:
    loaded: list[np.ndarray] = []  # a zip file cannot be read by window, so it is read once

    def read(window: tuple[slice, ...]) -> np.ndarray:
        if not loaded:
            with np.load(path) as archive:
                loaded.append(archive[name])
        return loaded[0][window]

    return FileArray(path, shape, dtype, read)


def _load_torch(path: Path, allow_pickle: bool) -> Any:
    try:
        return read_torch(path, allow_pickle)
    except pickle.UnpicklingError as error:
        if "Unsupported global" not in str(error) and "unsupported GLOBAL" not in str(error):
            raise ValueError("not a file of tensors") from error
        raise OpenQuestion(
            "its pickle holds more than tensors and could run code; "
            "if you trust the file, give --allow-pickle",
            "allow_pickle",
        ) from error
