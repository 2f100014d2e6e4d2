"""The report's pictures: a few images, each with a before-and-after slider."""

import base64
import io
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from spcrf._shared.typing import Integers
from spcrf_cli.report.comparison import Comparison, Example
from spcrf_cli.report.pictures import as_picture, tints

PER_GROUP = 6
SLICES = 3  # of each volume
LONGEST_SIDE = 640
MOST_KEYS = 8
ERROR_COLOR = np.array([255, 45, 85, 235], np.uint8)


class Card(NamedTuple):
    """Its pictures are data URLs."""

    place: int  # among the stems
    photo: str | None
    sides: list[tuple[str, str, str]]  # a name, its classes and its errors
    truth: str
    aspect: float
    split: float  # where the slider starts, in percent
    labels: list[int]  # the largest classes
    depth: int | None  # the slice of a volume


def gallery(comparison: Comparison, load: Callable[[int], Example]) -> dict[str, list[Card]]:
    """Show where the last folder gains and loses most on the first; or one folder's extremes."""
    (before, after), is_pair = comparison.ends, comparison.is_pair
    rank = after - before if is_pair else after - np.nanmedian(after)
    order = np.argsort(rank, kind="stable")
    highest = [i for i in order[::-1] if rank[i] > 0 or (rank[i] == 0 and not is_pair)]
    lowest = [i for i in order if rank[i] < 0]
    titles = ("Most improved", "Most harmed") if is_pair else ("Best images", "Worst images")
    return {
        title: [
            _card(comparison, index, depth, example)
            for index in indices[:PER_GROUP]
            for depth, example in _pictures(load(index))
        ]
        for title, indices in zip(titles, (highest, lowest), strict=True)
    }


def _card(comparison: Comparison, place: int, depth: int | None, example: Example) -> Card:
    image, truth, before, after, _ = example
    other_name, other = (comparison.names[-1], after) if comparison.is_pair else ("truth", truth)

    def side(name: str, mask: Integers) -> tuple[str, str, str]:
        errors = ((mask != truth) & (truth >= 0))[..., None] * ERROR_COLOR
        return name, _url(tints(mask, mask >= 0)), _url(Image.fromarray(errors))

    height, width = truth.shape
    _, changed = np.nonzero(before != other)
    labels, pixels = np.unique([truth, before, after], return_counts=True)
    return Card(
        place,
        None if image is None else _url(as_picture(image), "jpeg"),
        [side(comparison.names[0], before), side(other_name, other)],
        _url(tints(truth, truth >= 0)),
        width / height,
        np.clip(100 * np.median(changed) / width, 15, 85).round(1) if changed.size else 50,
        [int(label) for label in labels[np.argsort(-pixels)] if label >= 0][:MOST_KEYS],
        depth,
    )


def _pictures(example: Example) -> Iterator[tuple[int | None, Example]]:
    """Yield an image, or the slices of a volume that changed most, each with its number."""
    image, truth, before, after, view = example
    if not view:
        yield None, _small(image, [truth, before, after])
        return
    for depth in view.most(SLICES, before != after, after != truth, truth > 0):
        masks = [view.mask(mask, depth) for mask in (truth, before, after)]
        yield depth, _small(None if image is None else view.picture(image, depth), masks)


def _small(image: np.ndarray | None, masks: list[Integers]) -> Example:
    """Scale down to `LONGEST_SIDE`."""
    masks = [np.atleast_2d(mask) for mask in masks]
    scale = min(1, LONGEST_SIDE / max(masks[0].shape))
    rows, columns = (np.arange(0, side, 1 / scale).astype(int) for side in masks[0].shape)
    if image is not None:
        size = (len(columns), len(rows))
        image = np.asarray(as_picture(image).resize(size, Image.Resampling.LANCZOS, reducing_gap=3))
    truth, before, after = (mask[np.ix_(rows, columns)] for mask in masks)
    return Example(image, truth, before, after)


def _url(picture: Image.Image, kind: str = "png") -> str:
    file = io.BytesIO()
    picture.save(file, kind, quality=82)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
