"""The report's pictures: a few images, each with a before-and-after slider."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from spcrf._shared.typing import Integers
from spcrf_cli.report.examples import Example
from spcrf_cli.report.legend import Legend, largest_first
from spcrf_cli.report.pictures import as_picture, marks, tints

PER_GROUP = 6
SLICES = 3  # of each volume
LONGEST_SIDE = 640
MOST_KEYS = 8


class Card(NamedTuple):
    """Its pictures are data URLs."""

    place: int  # among the stems
    photo: str | None
    sides: list[tuple[str, str, str]]  # a name, its classes, and its errors or else the changes
    truth: str | None
    aspect: float
    split: float  # where the slider starts, in percent
    labels: list[int]  # the largest classes
    depth: int | None  # the slice of a volume


def gallery(
    groups: Mapping[str, Sequence[int]],
    load: Callable[[int], Example],
    folders: Sequence[str],
    class_names: Sequence[str],
) -> tuple[dict[str, list[Card]], Legend]:
    """Show each group's first images: the first folder beside the last, or one beside the truth."""
    planes = {
        title: [
            (place, depth, plane.fitted(1, LONGEST_SIDE))
            for place in places[:PER_GROUP]
            for depth, plane in load(place).planes(SLICES)
        ]
        for title, places in groups.items()
    }
    masks = (mask for group in planes.values() for *_, plane in group for mask in plane.masks)
    legend = Legend.of(class_names, masks)
    return {t: [_card(*each, folders, legend) for each in planes[t]] for t in planes}, legend


def _card(
    place: int, depth: int | None, example: Example, folders: Sequence[str], legend: Legend
) -> Card:
    image, truth, before, after, _ = example
    other_name, other = ("truth", truth) if len(folders) == 1 else (folders[-1], after)
    assert other is not None

    def side(name: str, mask: Integers) -> tuple[str, str, str]:
        errors = example.changed if truth is None else (mask != truth) & (truth >= 0)
        return name, _url(tints(mask, legend)), _url(marks(errors))

    height, width = before.shape
    _, changed = np.nonzero(before != other)
    return Card(
        place,
        None if image is None else _url(as_picture(image), "jpeg"),
        [side(folders[0], before), side(other_name, other)],
        None if truth is None else _url(tints(truth, legend)),
        width / height,
        np.clip(100 * np.median(changed) / width, 15, 85).round(1) if changed.size else 50,
        largest_first(example.masks)[:MOST_KEYS],
        depth,
    )


def _url(picture: Image.Image, kind: str = "png") -> str:
    file = io.BytesIO()
    picture.save(file, kind, quality=82)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
