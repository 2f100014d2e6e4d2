"""Mean-shift segmentation in the manner of EDISON: filter, components, fusion and pruning.

Comaniciu and Meer, "Mean shift: a robust approach toward feature space analysis", 2002.
"""

import math

import numpy as np

from spcrf._shared.arrays import slabs
from spcrf._shared.colors import Colors
from spcrf._shared.typing import Integers
from spcrf.superpixels.ids import relabel
from spcrf.superpixels.modes import find_modes
from spcrf.superpixels.regions import Regions, grow

# How near two mean colours must be to merge, as shares of the colour radius.
GROWTH_DISTANCE = 0.5
FUSION_DISTANCE = 1.05

# A larger image is segmented in strips of at most about this many values, then stitched.
STRIP_VALUES = 3 * 2**22
THINNEST_STRIP = 16


def meanshift(
    colors: Colors,
    spacing: tuple[float, ...],
    *,
    spatial_radius: int,
    color_radius: float,
    min_size: int,
) -> Integers:
    """Segment an image or a volume into connected regions of at least `min_size` pixels."""
    radii = tuple(spatial_radius / step for step in spacing)
    ids = np.empty(colors.shape, np.uint32)
    sizes, means, seams = [], [], []
    count = 0
    for rows in _strips(colors):
        first_ids, regions = _segment_strip(colors.crop((rows,)), radii, color_radius, min_size)
        relabel(first_ids, regions.numbers() + np.uint32(count), out=ids[rows])
        count += len(regions.sizes)
        sizes.append(regions.sizes.copy())
        means.append(regions.colors[:, : len(regions.sizes)].copy())
        if rows.start:
            seams.append(ids[rows.start - 1 : rows.start + 1].reshape(2, -1).T.copy())
    if seams:
        regions = Regions(np.concatenate(sizes), np.hstack(means), np.vstack(seams))
        regions.fuse(FUSION_DISTANCE * color_radius)
        regions.prune(min_size)
        relabel(ids, regions.numbers(), out=ids)
    return ids.view(np.int32)


def _strips(colors: Colors) -> list[slice]:
    """Split the first axis evenly, so that the last strip is no sliver."""
    length = colors.shape[0]
    values = math.prod(colors.shape) * max(3, colors.values.shape[-1])
    thickness = math.ceil(length / math.ceil(values / STRIP_VALUES))
    return list(slabs(length, 1, max(thickness, THINNEST_STRIP)))


def _segment_strip(
    colors: Colors, radii: tuple[float, ...], color_radius: float, min_size: int
) -> tuple[Integers, Regions]:
    """Return the ids that the pixels had at first, and the regions that those became."""
    shape, radii = (1, *colors.shape)[-3:], (1.0, *radii)[-3:]
    modes = find_modes(colors.values.reshape(*shape, -1), colors.valid, radii, color_radius)
    ids, regions = grow(modes, shape, GROWTH_DISTANCE * color_radius)
    regions.fuse(FUSION_DISTANCE * color_radius)
    regions.prune(min_size)
    return ids, regions
