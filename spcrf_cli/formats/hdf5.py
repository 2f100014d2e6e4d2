"""HDF5 files, as h5py and ilastik write them."""

import json
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from spcrf._shared.arrays import Window
from spcrf_cli.formats.raster import Raster
from spcrf_cli.formats.windows import FileArray, window_shape


def open_hdf5(path: Path) -> dict[str, Raster]:
    """Return the datasets of numbers, by their paths. Links to other files are not followed."""
    rasters = {}

    def visit(name: str, node: object) -> None:
        if isinstance(node, h5py.Dataset) and node.dtype.kind in "buif" and node.shape:
            dtype = node.dtype.newbyteorder("=")
            array = FileArray(path, node.shape, dtype, partial(_read, path, name, dtype))
            tags = node.attrs.get("axistags")
            rasters[name] = _in_usual_order(array, tags) if tags else Raster(array)

    with open_for_reading(path) as file:
        file.visititems(visit)
    return rasters


def open_for_reading(path: Path) -> h5py.File:
    return h5py.File(path, "r", locking=False)  # network disks often have no locks


def _read(path: Path, name: str, dtype: np.dtype, window: Window) -> np.ndarray:
    if 0 in window_shape(window):
        return np.empty(window_shape(window), dtype)
    with open_for_reading(path) as file:
        return file[name][window].astype(dtype, copy=False)


def _in_usual_order(array: FileArray, axistags: str) -> Raster:
    """ilastik names its axes, and may export them in any order."""
    stored = "".join(axis["key"] for axis in json.loads(axistags)["axes"]).upper()
    sizes = dict(zip(stored, array.shape, strict=True))
    axes = "".join(axis for axis in "TCZYX" if sizes.get(axis, 1) > 1 or axis in "YX")
    index = tuple(slice(None) if axis in axes else 0 for axis in stored)
    kept = [axis for axis in stored if axis in axes]
    return Raster(array.view(index, [kept.index(axis) for axis in axes]), axes)
