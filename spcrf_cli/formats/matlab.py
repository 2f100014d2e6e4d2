"""MATLAB's .mat files, up to version 7."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from spcrf_cli.formats.raster import Raster


def open_mat(path: Path) -> dict[str, np.ndarray | Raster]:
    # Caffe's DeepLab pads the image, and saves its blobs as (W, H, C, 1).
    return {
        name: Raster(array.T, fit="crop") if array.shape[3:] == (1,) else array
        for name, array in loadmat(path).items()
        if isinstance(array, np.ndarray) and array.size > 1
    }
