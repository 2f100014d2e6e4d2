"""The public functions: segment an image, and paint each segment with its mean colour."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spcrf._shared.arrays import as_array, inspect_array, relative_steps, size_text
from spcrf._shared.colors import Colors, as_colors
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Bytes, ImageLike, Integers, ValueRange
from spcrf.superpixels.ids import number_from_zero, relabel, segment_means
from spcrf.superpixels.meanshift import meanshift
from spcrf.superpixels.methods import check_size, resolve_settings


def segment(
    image: ImageLike | Colors,
    method: str = "meanshift",
    *,
    spacing: Sequence[float] | None = None,
    value_range: ValueRange | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    **settings: Any,
) -> Integers:
    """Divide an image into superpixels, or a volume into supervoxels, deterministically.

    Parameters
    ----------
    image : (H, W) or (H, W, B) array; with `spacing`, (D, H, W) or (D, H, W, B)
    method : {"meanshift", "bgps", "slic", "felzenszwalb"}
        Mean shift and SLIC also take volumes.
    spacing : sequence of float
        The distance between samples on each axis. Radii count samples of the finest axis.
    value_range, bands, nodata
        How to read the image, as in `spcrf.refine`.
    **settings
        meanshift: ``spatial_radius=7, color_radius=6.5, min_size=20``. bgps: ``count=15``.
        slic: ``count=500, compactness=10``. felzenszwalb: ``scale=100, sigma=0.8, min_size=20``.

    Returns
    -------
    (H, W) or (D, H, W) int32
        Segment ids from 0, with no gaps. Nodata pixels share no segment with the others.
    """
    settings = resolve_settings(method, settings)
    steps = relative_steps(spacing)
    colors = as_colors(image, ndim=len(steps), value_range=value_range, bands=bands, nodata=nodata)
    check_size(method, colors.shape)
    if method == "meanshift":
        return meanshift(colors, steps, **settings)

    # The other methods need scikit-image, which is slow to import.
    from spcrf.superpixels import bgps, scikit

    if method == "slic":
        return scikit.slic(colors, steps, **settings)
    if method == "felzenszwalb":
        return scikit.felzenszwalb(colors, **settings)
    return bgps.bgps(colors, **settings)


def segment_filter(
    image: ImageLike | Colors,
    ids: ImageLike,
    *,
    value_range: ValueRange | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
) -> Bytes:
    """Give each pixel the mean colour of its segment.

    Parameters
    ----------
    image : (*shape) or (*shape, B) array
    ids : (*shape) array of integers
        Any segment ids, from `segment` or elsewhere. Three axes mean a volume.
    value_range, bands, nodata
        How to read the image, as in `spcrf.refine`.

    Returns
    -------
    (*shape, B) uint8
        Rounded means in colour units, with no band axis if the image had none. Nodata pixels
        count in no mean, and are 0.
    """
    ids = as_array(ids, "the segment ids")
    if ids.dtype.kind == "f" or ids.ndim not in (2, 3):
        raise InputError(
            f"the segment ids must be integers with the image's shape, not {ids.dtype} with "
            f"shape {ids.shape}"
        )
    colors = as_colors(image, ndim=ids.ndim, value_range=value_range, bands=bands, nodata=nodata)
    if ids.shape != colors.shape:
        raise InputError(
            f"the segment ids are {size_text(ids.shape)} but the image is "
            f"{size_text(colors.shape)}: segment this image to get its ids"
        )
    if ids.min() < 0 or ids.max() >= ids.size:
        ids = number_from_zero(ids)
    ids = np.ascontiguousarray(ids, np.int32)
    means = np.rint(segment_means(colors.values, ids, colors.valid)).astype(np.uint8)
    filtered = np.empty_like(colors.values)
    relabel(ids, means, out=filtered)
    if colors.valid is not None:
        filtered *= colors.valid[..., None]
    has_band_axis = (
        isinstance(image, Colors) or len(inspect_array(image, "the image").shape) > ids.ndim
    )
    return filtered if has_band_axis or filtered.shape[-1] > 1 else filtered[..., 0]
