"""Laying one georeferenced raster on another."""

import numpy as np

from spcrf._shared.arrays import Extent, Shape
from spcrf._shared.errors import InputError
from spcrf_cli.formats.raster import PATIENT, Place

_TOLERANCE = 0.01  # of a cell
_FLAT = np.ix_((0, 1, 3), (0, 1, 3))


def extent_in(grid: Place | None, other: Place | None, shape: Shape) -> Extent | None:
    """Return where a raster of this shape, at the `other` place, lies in the cells of a `grid`."""
    if not (grid and other) or grid.affine is None or other.affine is None:
        return None
    if grid.crs == other.crs == PATIENT and len(shape) == 2:  # one slice
        relative: np.ndarray = np.linalg.solve(grid.affine, other.affine)
        return extent_in(Place(np.eye(3)), Place(relative[_FLAT]), shape)
    if not len(grid.affine) == len(other.affine) == len(shape) + 1:
        return None
    if grid.crs and other.crs and grid.crs != other.crs and not _are_alike(grid.crs, other.crs):
        raise InputError(
            "its coordinate system is not that of the file it pairs with; check how the files "
            "pair, or reproject it, as `rio warp --like` does"
        )
    to_cells, sides = np.linalg.solve(grid.affine, other.affine)[:-1], np.array(shape[::-1])
    spans, starts = to_cells[:, :-1] * sides, to_cells[:, -1]
    if np.abs(spans - np.diag(np.diag(spans))).max() > 0.5:
        raise InputError(
            "its grid is turned against that of the file it pairs with; resample it, as "
            "`rio warp --like` does"
        )
    ends = np.stack([starts, starts + np.diag(spans)], axis=1)[::-1]
    ends = np.where(np.abs(ends - np.rint(ends)) < _TOLERANCE, np.rint(ends), ends)
    return tuple((start, stop) for start, stop in ends.tolist())


def _are_alike(one: str, other: str) -> bool:
    """Writers spell one coordinate system in several ways."""
    from rasterio import CRS

    first, second = CRS.from_wkt(one), CRS.from_wkt(other)
    return first == second or first.to_proj4() == second.to_proj4() != ""
