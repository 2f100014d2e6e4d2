"""The report's pictures: a few images, each with a before-and-after slider."""

import base64
import io
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from spcrf_cli.report.comparison import Comparison, Example
from spcrf_cli.report.markup import Markup, direction, join, tag
from spcrf_cli.report.pictures import as_picture, class_colors, tints
from spcrf_cli.report.tables import number

PER_GROUP = 6
LONGEST_SIDE = 640
MOST_KEYS = 8
ERROR_COLOR = np.array([255, 45, 85, 235], np.uint8)
VIEWS = {"classes": "Classes", "errors": "Errors", "truth": "Truth", "image": "Image"}


def gallery(comparison: Comparison, load: Callable[[int], Example]) -> Markup:
    """Show where the last folder gains and loses most on the first; or one folder's extremes."""
    before, after = (comparison.results[index].per_image() for index in (0, -1))
    is_pair = len(comparison.results) > 1
    rank = after - before if is_pair else after - np.nanmedian(after)
    order = np.argsort(rank, kind="stable")
    highest = [i for i in order[::-1] if rank[i] > 0 or (rank[i] == 0 and not is_pair)]
    lowest = [i for i in order if rank[i] < 0]
    titles = ("Most improved", "Most harmed") if is_pair else ("Best images", "Worst images")

    def card(index: int) -> Markup:
        scores: object = number(after[index])
        if is_pair:
            change = tag(f"b.{direction(rank[index])}", number(rank[index], "+"))
            scores = (f"{number(before[index])} → {number(after[index])} ", change)
        caption = tag("figcaption", tag("span.name", comparison.stems[index]), tag("span", scores))
        return _card(comparison, _flat_and_small(load(index)), caption)

    switch = (
        tag("label", tag("input", type="radio", name="view", value=view, **first), title)
        for (view, title), first in zip(VIEWS.items(), ({"checked": ""}, {}, {}, {}), strict=True)
    )
    groups = (
        (tag("h2", title), tag("div.cards", map(card, indices[:PER_GROUP]) if indices else "None."))
        for title, indices in zip(titles, (highest, lowest), strict=True)
    )
    return tag("section.gallery", tag("div.views", switch, role="radiogroup"), groups)


def swatch(label: int) -> Markup:
    return tag("i.swatch", style=f"background:#{class_colors()[label % 256].tobytes().hex()}")


def _card(comparison: Comparison, example: Example, caption: Markup) -> Markup:
    image, truth, before, after = example
    is_pair = len(comparison.results) > 1
    sides = [("left", comparison.names[0], before)]
    sides.append(("right", comparison.names[-1], after) if is_pair else ("right", "truth", truth))

    layers = [] if image is None else [_picture("photo", as_picture(image), "JPEG", quality=82)]
    for side, name, mask in sides:
        errors = ((mask != truth) & (truth >= 0))[..., None] * ERROR_COLOR
        classes = _picture("classes", tints(mask, mask >= 0))
        layers.append(
            tag(f"div.{side}", classes, _picture("errors", Image.fromarray(errors)), tag("b", name))
        )
    layers.append(_picture("truth", tints(truth, truth >= 0)))
    height, width = truth.shape
    _, changed_columns = np.nonzero(sides[0][-1] != sides[1][-1])
    split = (
        np.clip(100 * np.median(changed_columns) / width, 15, 85) if changed_columns.size else 50
    )
    slider = tag("input", type="range", value=split, step="any", aria_label="Before and after")
    style = f"--aspect:{width}/{height};--split:{split:.1f}%"
    frame = tag("div.frame", layers, tag("i.handle"), slider, style=style)

    labels, pixels = np.unique([truth, before, after], return_counts=True)
    largest = [int(label) for label in labels[np.argsort(-pixels)] if label >= 0][:MOST_KEYS]
    key = tag("div.key", (tag("span", swatch(n), comparison.class_name(n)) for n in largest))
    return tag("figure", tag("div.stage", frame), join(caption, key))


def _flat_and_small(example: Example) -> Example:
    """Take the slice of a volume that changed most, and scale down to `LONGEST_SIDE`."""
    image, *masks = example
    if example.truth.ndim == 3:
        truth, before, after = masks
        changed = before != after if (before != after).any() else after != truth
        depth = changed.sum(axis=(1, 2)).argmax()
        image, masks = None if image is None else image[depth], [mask[depth] for mask in masks]
    masks = [np.atleast_2d(mask) for mask in masks]
    scale = min(1, LONGEST_SIDE / max(masks[0].shape))
    rows, columns = (np.arange(0, side, 1 / scale).astype(int) for side in masks[0].shape)
    if image is not None:
        size = (len(columns), len(rows))
        image = np.asarray(as_picture(image).resize(size, Image.Resampling.LANCZOS, reducing_gap=3))
    return Example(image, *(mask[np.ix_(rows, columns)] for mask in masks))


def _picture(role: str, picture: Image.Image, kind: str = "PNG", **options: Any) -> Markup:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    data = base64.b64encode(file.getvalue()).decode()
    return tag(f"img.{role}", src=f"data:image/{kind.lower()};base64,{data}", alt="")
