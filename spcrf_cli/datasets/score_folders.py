"""Which files in a pipeline's output are its scores, and which are by-products."""

from collections.abc import Collection
from pathlib import Path

from spcrf_cli.datasets.pairing import Item, Source
from spcrf_cli.formats import NIFTI, PNG, TIFF, Use, format_of

_RASTER_VISION_SCORES, _RASTER_VISION_REST = "scores.tif", ("labels.tif", "pixel_hits.npy")
_ARRAY, _LOSSLESS, _OTHER_PICTURE = range(3)


def score_source(root: Path, extensions: Collection[str], role: str) -> Source:
    return Source(root, extensions, role, _without_by_products)


def _without_by_products(items: list[Item]) -> list[Item]:
    """Keep the richest file of each name: nnU-Net saves a label map beside its probabilities."""
    scenes = {item.path.parent for item in items if item.path.name == _RASTER_VISION_SCORES}
    ranks = {
        item: _rank(item.path)
        for item in items
        if not (item.path.name in _RASTER_VISION_REST and item.path.parent in scenes)
    }
    best: dict[str, int] = {}
    for item, rank in ranks.items():
        best[item.name] = min(rank, best.get(item.name, rank))
    worst = _LOSSLESS if _ARRAY in best.values() else _OTHER_PICTURE  # beside arrays, previews
    return [item for item, rank in ranks.items() if rank == best[item.name] <= worst]


def _rank(path: Path) -> int:
    owner = format_of(path)
    if Use.ARRAY in owner.uses:
        return _ARRAY
    return _LOSSLESS if owner in (PNG, TIFF, *NIFTI) else _OTHER_PICTURE
