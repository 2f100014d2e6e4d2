"""MATLAB's .mat files."""

from pathlib import Path

import numpy as np
from scipy.io.matlab import loadmat, matfile_version

from spcrf_cli.formats.raster import Raster


def open_mat(path: Path) -> dict[str, np.ndarray | Raster]:
    return {
        name: Raster(array.T, fit="crop") if _is_caffes(path, name, array.shape) else array
        for name, array in _load(path).items()
        if isinstance(array, np.ndarray) and array.size > 1
    }


def _is_caffes(path: Path, name: str, shape: tuple[int, ...]) -> bool:
    """Caffe's DeepLab pads the image to a square, and saves `data` as (W, H, C, 1)."""
    is_blob = name == "data" and shape[3:] == (1,) and shape[0] > 1
    return is_blob and ("_blob_" in path.stem or shape[0] == shape[1])


def _load(path: Path) -> dict[str, object]:
    """Return the variables. Version 7.3 is HDF5, which lists MATLAB's axes in reverse."""
    if matfile_version(path)[0] < 2:
        return loadmat(path)
    from spcrf_cli.formats.hdf5 import open_for_reading

    with open_for_reading(path) as file:
        return {
            name: node[...].T
            for name, node in file.items()
            if hasattr(node, "dtype") and node.dtype.kind in "buif"
            if node.attrs.get("MATLAB_class") != b"char" and not node.attrs.get("MATLAB_empty")
        }
