"""An overlay: the mask before and after refinement, what changed, and a legend."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from spcrf._shared.typing import Bytes
from spcrf_cli.report.examples import Example
from spcrf_cli.report.legend import Legend, largest_first
from spcrf_cli.report.pictures import marks, tints, under

SLICES = 4  # of a volume
SIDES = 400, 4096  # the least and the most pixels along a panel's longer side
MOST_KEYS = 60
_WIDE = 2  # Panels of at least this aspect lie one above the other.
_LONGEST_NAME = 32
_PAPER, _INK = "white", "#171b22"


def sheet(example: Example, names: Sequence[str] = ()) -> Bytes:
    """Draw an image's panels in a row, or a column of them for each of a few slices."""
    planes = [(depth, plane.fitted(*SIDES)) for depth, plane in example.planes(SLICES)]
    masks = [mask for _, plane in planes for mask in plane.masks]
    legend = Legend.of(names, example.masks)
    columns = [_panels(plane, depth, legend) for depth, plane in planes]
    height, width = masks[0].shape
    if len(columns) == 1 and width < _WIDE * height:
        columns = [[panel] for panel in columns[0]]

    em = max(16, max(height, width) // 40)
    font, gap, line = _font(em), em // 2, 7 * em // 4
    across, down = max(width, 10 * em) + gap, line + height + gap
    size = len(columns) * across + gap, len(columns[0]) * down + gap
    keys = _flow(_keys(largest_first(masks), legend), font, size[0] - 2 * gap)
    page = Image.new("RGB", (size[0], size[1] + len(keys) * line), _PAPER)
    draw = ImageDraw.Draw(page)
    for x, column in enumerate(columns):
        for y, (caption, panel) in enumerate(column):
            draw.text((gap + x * across, y * down + line // 2 + gap), caption, _INK, font, "lm")
            page.paste(panel, (gap + x * across, gap + y * down + line))
    for y, row in enumerate(keys):
        top = size[1] + y * line
        for left, color, name in row:
            draw.rounded_rectangle((gap + left, top, gap + left + em, top + em), em // 5, color)
            draw.text((2 * gap + left + em, top + em // 2), name, _INK, font, "lm")
    return np.array(page)


def _panels(plane: Example, depth: int | None, legend: Legend) -> list[tuple[str, Image.Image]]:
    assert plane.image is not None
    place = "" if depth is None else f", slice {depth}"
    return [
        (f"Before{place}", under(tints(plane.before, legend), plane.image)),
        (f"After{place}", under(tints(plane.after, legend), plane.image)),
        (f"Changed{place}", under(marks(plane.changed), plane.image // 3 * 2, saturation=0)),
    ]


def _keys(labels: list[int], legend: Legend) -> list[tuple[str, str]]:
    """Return the colours and names of the largest classes, by id."""
    keys = []
    for label in sorted(labels[:MOST_KEYS]):
        name = f"{label} {legend.names[label]}" if label < len(legend.names) else legend.name(label)
        keys.append((legend.color(label), " ".join(name.split())[:_LONGEST_NAME]))
    return keys + [(_PAPER, f"and {len(labels) - MOST_KEYS} more")] * (len(labels) > MOST_KEYS)


def _flow(
    keys: list[tuple[str, str]], font: ImageFont.FreeTypeFont, width: int
) -> list[list[tuple[int, str, str]]]:
    """Break the keys into lines, and give each its distance from the left."""
    lines: list[list[tuple[int, str, str]]] = [[]]
    left = 0
    for color, name in keys:
        length = round(font.getlength(name) + 3 * font.size)
        if left and left + length > width:
            lines.append([])
            left = 0
        lines[-1].append((left, color, name))
        left += length
    return lines


def _font(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib  # Pillow's own font has few letters beyond ASCII.

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
