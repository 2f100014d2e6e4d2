"""The files in which GIS programs and nnU-Net keep a raster's place and its mask, beside it."""

import os
from dataclasses import replace
from pathlib import Path

from spcrf_cli.errors import reading
from spcrf_cli.formats.raster import Raster


def find(path: Path) -> dict[str, Path]:
    """Return those that exist, by the ending that each would have beside a file named `a.tif`."""
    stem, extension = os.path.splitext(path)  # noqa: PTH122 (text is faster, for every input)
    if extension == ".npz":  # nnU-Net's
        files = {".pkl": Path(f"{stem}.pkl"), "dataset.json": path.with_name("dataset.json")}
        return {kind: file for kind, file in files.items() if file.is_file()}
    world = f"{extension[:2]}{extension[-1:]}w", f"{extension}w", ".wld"
    names = [(".tif.aux.xml", str(path), ".aux.xml"), (".tif.msk", str(path), ".msk")]
    names += [(".prj", stem, ".prj"), *((".wld", stem, ending) for ending in world[::-1])]
    case = str.upper if extension.isupper() else str.lower
    return {
        kind: Path(base + spelled)
        for kind, base, ending in names
        for spelled in {ending.lower(), case(ending)}
        if os.path.isfile(base + spelled)  # noqa: PTH113
    }


def with_sidecars(raster: Raster, path: Path) -> Raster:
    if raster.scan or not (found := find(path)):
        return raster
    from spcrf_cli.formats import gdal, tiff

    if mask := found.pop(".tif.msk", None):
        with reading(mask, "a mask band"):
            band = tiff.open_tiff(mask).array
        if band.shape == raster.size:  # or else it is left from another file of this name
            raster = replace(raster, valid=band)
    if not found:
        return raster
    place, nodata = gdal.read_sidecars(raster.place, found)
    return replace(raster, place=place, nodata=raster.nodata if nodata is None else nodata)
