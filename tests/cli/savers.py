"""Files as other programs lay them out."""

import json
from pathlib import Path

import h5py
import numpy as np
import rasterio

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 5e5, 0, -0.5, 4e6)}


def geotiff(path, bands, place=UTM, driver="GTiff", **profile):
    """Write the bands, and return the file still open."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    count, height, width = bands.shape
    file = rasterio.open(
        path, "w", driver, width, height, count, dtype=bands.dtype, **place, **profile
    )
    file.write(bands)
    return file


def save_hdf5(path, name, array, attributes=(), **options):
    with h5py.File(path, "w") as file:
        file.create_dataset(name, data=array, **options).attrs.update(attributes)
        file["note"] = "text"


def save_ilastik(path, scores, order):
    """Export (C, H, W) scores with these axes."""
    axes = [axis for axis in order if axis not in "cyx"] + [*"cyx"]
    array = scores[(None,) * (len(axes) - 3)].transpose([axes.index(axis) for axis in order])
    tags = json.dumps({"axes": [{"key": axis} for axis in order]})
    save_hdf5(path, "exported_data", array, {"axistags": tags})


def save_matlab_73(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_("single")
        file.create_dataset("title", (5, 1), "u2").attrs["MATLAB_class"] = np.bytes_("char")
        file.create_group("#refs#")
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
