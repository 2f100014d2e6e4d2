"""The `segmentation` of a COCO annotation: run lengths, packed or as a list, or polygons."""

import re
from typing import Any

import numpy as np
from pycocotools import mask as rle

from spcrf import InputError
from spcrf._shared.arrays import Shape, size_text
from spcrf._shared.typing import Bools, Doubles
from spcrf.instances.patches import Patch
from spcrf_cli.formats.coco import Json

Segmentation = Json | list[list[float]]

_PACKED = re.compile(r"[0-o]*[0-O]")  # From P on, a character says that its number goes on.
_LEAST_COORDINATES = 6  # pycocotools takes four for a box


def stated_size(segmentation: Segmentation) -> Shape | None:
    return tuple(segmentation.get("size") or ()) if isinstance(segmentation, dict) else None


def decode(segmentation: Segmentation, shape: Shape) -> Bools:
    """Return the mask of an image of this shape. pycocotools trusts its input, so check that."""
    if (size := stated_size(segmentation)) not in (None, shape):
        raise InputError(
            f"its mask is {size_text(size or (0, 0))} but the image is {size_text(shape)}; "
            "use the images that the masks were made for"
        )
    try:
        if not (runs := _as_runs(segmentation, shape)):
            return np.zeros(shape, bool)
        # Runs that stop short of the image's end leave the rest of the array undefined.
        mask = rle.decode(runs) == 1
        if np.count_nonzero(mask) != rle.area(runs):
            raise ValueError("its runs do not fill the image")
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise InputError(
            f"its segmentation is neither RLE nor polygons ({error}); export it again"
        ) from error
    return mask


def fields(patch: Patch, shape: Shape, given: Segmentation) -> Json:
    """Return what changes in an annotation whose mask is now this. An empty one stays as it is."""
    if not patch.area:
        return {}
    left, top, right, bottom = patch.corners
    box = [left, top, right - left, bottom - top]
    return {"segmentation": encode(patch, shape, given), "bbox": box, "area": patch.area}


def encode(patch: Patch, shape: Shape, like: Segmentation) -> Segmentation:
    """Return a mask as polygons if it came as those, which many trainers need, or else as RLE."""
    if isinstance(like, list):
        return _polygons(patch)
    mask = np.zeros(shape, np.uint8, order="F")
    mask[patch.box] = patch.inside
    return {"size": list(shape), "counts": rle.encode(mask)["counts"].decode()}


def _as_runs(segmentation: Any, shape: Shape) -> Json | None:
    if isinstance(segmentation, dict):
        if isinstance(counts := segmentation["counts"], str):
            if not _PACKED.fullmatch(counts):
                raise ValueError("its counts are cut short or damaged")
            return segmentation
        if sum(counts) != shape[0] * shape[1]:
            raise ValueError("its runs do not fill the image")
        return rle.frPyObjects(segmentation, *shape)
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    outlines = [outline for outline in outlines if len(outline) >= _LEAST_COORDINATES]
    if not all(np.abs(outline).max() < 10 * max(shape) for outline in outlines):
        raise ValueError("a corner is far outside the image")
    return rle.merge(rle.frPyObjects(outlines, *shape)) if outlines else None


def _polygons(patch: Patch) -> list[list[float]]:
    """Outline each part so that pycocotools fills the very same pixels."""
    from skimage import measure  # Every call of `refine` loads this module.

    polygons = []
    for part in measure.regionprops(measure.label(patch.inside, connectivity=1)):
        # Contours come in order of their first pixel, so the outer one leads.
        outer, *holes = map(_corners, measure.find_contours(np.pad(part.image, 1), 0.5))
        for hole in holes:
            outer = _bridged(outer, hole)
        origin = np.add(part.bbox[:2], [side.start for side in patch.box]) - 0.5
        polygons.append((outer + origin)[:, ::-1].ravel().tolist())
    return polygons


def _corners(ring: Doubles) -> Doubles:
    """Drop a closed contour's repeated end, and its points on straight lines."""
    steps = np.diff(ring, axis=0)
    return ring[:-1][(steps != np.roll(steps, 1, axis=0)).any(axis=1)]


def _bridged(outer: Doubles, hole: Doubles) -> Doubles:
    """COCO has no holes, so go to one and back along a cut of no width."""
    from scipy.spatial import KDTree

    distances, nearest = KDTree(hole).query(outer)
    start = int(distances.argmin())
    hole = np.roll(hole, -nearest[start], axis=0)
    return np.concatenate([outer[: start + 1], hole, hole[:1], outer[start:]])
