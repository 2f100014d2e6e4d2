"""nnU-Net's `CASE.npz`: (C, Z, Y, X) scores, whose geometry is in `CASE.pkl`."""

import json
import pickle
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from spcrf._shared.typing import Doubles
from spcrf_cli.errors import reading
from spcrf_cli.formats import sidecars
from spcrf_cli.formats.pickles import load_arrays
from spcrf_cli.formats.raster import PATIENT, Place, Raster, as_scan, from_centres
from spcrf_cli.formats.text import read_text
from spcrf_cli.formats.windows import FileArray, decoded_whole

_KEYS = "probabilities", "softmax"  # of version 2, and of version 1
_FROM_ITK = np.diag([-1.0, -1, 1, 1])  # whose axes point left and back


def is_export(content: object, path: Path) -> TypeGuard[Mapping[str, FileArray]]:
    if not (isinstance(content, dict) and len(content) == 1 and ".pkl" in sidecars.find(path)):
        return False
    ((key, array),) = content.items()
    return key in _KEYS and isinstance(array, FileArray) and array.ndim == 4


def with_properties(content: Mapping[str, FileArray], path: Path, allow_pickle: bool) -> object:
    """Return the scores at the whole image's size, in their place if that is recorded."""
    (scores,), files = content.values(), sidecars.find(path)
    with reading(files[".pkl"], "nnU-Net's properties"), files[".pkl"].open("rb") as file:
        properties = pickle.load(file) if allow_pickle else load_arrays(file)
        if not isinstance(properties, dict):  # An ensemble saves its scores there again.
            return content
        affine, regions = _affine(properties), properties.get("regions_class_order")
        if box := properties.get("crop_bbox"):
            shape = (scores.shape[0], *map(int, properties["original_size_of_raw_data"]))
            whole = partial(_uncropped, scores, shape, [start for start, _ in box], not regions)
            scores = decoded_whole(path, shape, scores.dtype, cache(whole))
    if dataset := files.get("dataset.json"):
        with reading(dataset, "nnU-Net's description of its data"):
            regions = _regions(json.loads(read_text(dataset))) or regions
    if affine is None:
        raster = Raster(scores, "CZYX")
    else:
        spacing = np.linalg.norm(affine[:3, :3], axis=0)[::-1].tolist()
        raster = as_scan(scores, Place(from_centres(affine), PATIENT), spacing)
    return replace(raster, regions=tuple(map(int, regions or ())))


def _affine(properties: Mapping[str, Any]) -> Doubles | None:
    """Return that of the array which the network saw. Some readers first turn it to RAS."""
    if stuff := properties.get("nibabel_stuff"):
        return np.array(stuff.get("reoriented_affine", stuff["original_affine"]), float)
    spacing, origin, direction = (
        properties.get("sitk_stuff", {}).get(name, properties.get(f"itk_{name}"))
        for name in ("spacing", "origin", "direction")
    )
    if direction is None or len(spacing) != 3:
        return None
    affine = np.eye(4)
    affine[:3] = np.column_stack([np.reshape(direction, (3, 3)) * spacing, origin])
    return _FROM_ITK @ affine


def _regions(dataset: Mapping[str, Any]) -> list[int] | None:
    """A model has regions if any of its labels unites several ids."""
    labels = dataset.get("labels", {}).values()
    has_regions = any(isinstance(ids, list) and len(ids) > 1 for ids in labels)
    return dataset.get("regions_class_order") if has_regions else None


def _uncropped(
    scores: FileArray, shape: tuple[int, ...], corner: list[int], has_background: bool
) -> np.ndarray:
    """Version 1 saves only the box in which the image is not zero. The rest is background."""
    if scores.shape == shape:
        return scores[...]
    whole = np.zeros(shape, scores.dtype)
    whole[0] = has_background
    box = map(slice, corner, np.add(corner, scores.shape[1:]))
    whole[:, *box] = scores[...]
    return whole
