"""NIfTI-1 and NIfTI-2 files. Their axes are reversed, as ITK does, so slices come first."""

import gzip
import io
import math
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.volumeutils import array_from_file

from spcrf import InputError
from spcrf._shared.arrays import Shape, Window
from spcrf_cli.formats.raster import PATIENT, Place, Raster, as_scan, from_centres
from spcrf_cli.formats.windows import CUT_SHORT, FileArray, decoded_whole, stored_raw

_MILLIMETRES = {1: 1000, 3: 0.001}  # in a metre and a micron, by their codes; others count as 1
_MOST_COMPRESSION = 1032  # that deflate can reach


def open_nifti(path: Path) -> Raster:
    image = nibabel.load(path)
    if not isinstance(image, nibabel.Nifti1Image):
        raise InputError("it holds values on a surface, as CIFTI does; give a volume")
    header, dtype = image.header, image.get_data_dtype()
    sides, others = (*image.shape, 1, 1)[:3], image.shape[3:]
    if dtype.kind == "c":
        raise InputError("its values are complex; save their magnitude")
    if 0 in image.shape or sum(side > 1 for side in (*others, len(dtype))) > 1:
        raise InputError(
            f"its shape is {image.shape}; save three axes of space, and at most one of bands"
        )

    shape = (math.prod(others), *sides[::-1])
    voxels = _colors(path, image.dataobj, shape) if dtype.names else _values(path, image, shape)
    unit = _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1)
    stated = [each for each, code in (header.get_sform(True), header.get_qform(True)) if code]
    if stated and not (np.isfinite(stated[0]).all() and np.linalg.matrix_rank(stated[0]) == 4):
        raise InputError("its affine gives the voxels no size; save it with the scan's own")
    spacing = np.linalg.norm(stated[0][:3, :3], axis=0) if stated else header["pixdim"][1:4]
    if not np.isfinite(spacing).all():
        raise InputError("its header gives the voxels no size; save it with the scan's own")
    # ITK may prefer the qform, and a mask saved with its image's affine alone loses the unit.
    affines = [np.diag([unit, unit, unit, 1]) @ each for each in stated] + stated[: unit != 1]
    affines = [from_centres(each) for each in affines]
    place = Place(affines[0] if affines else None, PATIENT, {"header": header}, tuple(affines[1:]))
    raster = as_scan(voxels, place, [unit * float(step) for step in spacing[::-1]])
    return replace(raster, own_units=not dtype.names)


def encode_nifti(raster: Raster) -> bytes:
    return _as_image(raster).to_bytes()


def encode_nifti_gz(raster: Raster) -> bytes:
    file = io.BytesIO()
    with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1, mtime=0) as stream:
        _as_image(raster).to_stream(stream)
    return file.getvalue()


def _as_image(raster: Raster) -> nibabel.Nifti1Image:
    """Give ([C,] *size) values the header of their place, less what described the old values."""
    assert raster.place
    original: Any = raster.place.extras["header"]
    shape, values = original.get_data_shape()[:3], np.asarray(raster.array).T
    if raster.axes.startswith("C"):
        shape = (*(*shape, 1, 1)[:3], values.shape[-1])
    header = original.copy()
    header.set_data_shape(shape)
    header.set_data_dtype(values.dtype)
    header.set_intent("none")
    header.extensions.clear()
    header["pixdim"][:4] = original["pixdim"][:4]
    for field in "cal_min", "cal_max", "glmin", "glmax":
        if field in header:
            header[field] = 0
    kind = nibabel.Nifti2Image if isinstance(header, nibabel.Nifti2Header) else nibabel.Nifti1Image
    return kind(values.reshape(shape, order="F"), None, header)


def _values(path: Path, image: nibabel.Nifti1Image, shape: Shape) -> FileArray:
    proxy: Any = image.dataobj
    stored = _stored(path, proxy.offset, shape, proxy.dtype)
    if (proxy.slope, proxy.inter) == (1, 0):
        return stored

    def read(window: Window) -> np.ndarray:
        values = stored.read(window) * np.float32(proxy.slope) + np.float32(proxy.inter)
        # nibabel spreads a label map of floats over the range of the header's integers.
        if proxy.dtype.kind in "iu" and abs(proxy.slope) < 0.5:
            whole = np.rint(values)
            if (np.abs(values - whole) <= 0.51 * abs(proxy.slope) + 1e-4).all():
                values = whole
        return values.astype(np.float32, copy=False)

    return FileArray(path, shape, np.dtype(np.float32), read)


def _colors(path: Path, proxy: Any, shape: Shape) -> FileArray:
    """Return the red, green and blue of a file whose voxels are records."""
    stored = _stored(path, proxy.offset, (*shape[1:], len(proxy.dtype)), np.dtype(np.uint8))
    return stored.view((*[slice(None)] * 3, slice(3)), (3, 0, 1, 2))


def _stored(path: Path, offset: int, shape: Shape, dtype: np.dtype) -> FileArray:
    if path.suffix.lower() != ".gz":
        return stored_raw(path, offset, shape, dtype)
    if math.prod(shape) * dtype.itemsize > _MOST_COMPRESSION * path.stat().st_size:
        raise InputError(CUT_SHORT)
    inflate = cache(partial(_inflate, path, offset, shape, dtype))
    return decoded_whole(path, shape, dtype.newbyteorder("="), inflate)


def _inflate(path: Path, offset: int, shape: Shape, dtype: np.dtype) -> np.ndarray:
    with gzip.open(path) as file:
        values = array_from_file(shape, dtype, file, offset, order="C", mmap=False)
        file.seek(0, io.SEEK_END)  # where gzip tests its checksum; nibabel stops short of it
    return values.astype(dtype.newbyteorder("="), copy=False)
