"""The report's line and bar charts, as inline SVG."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from spcrf_cli.report.markup import Markup, direction, join, tag
from spcrf_cli.report.tables import number

WIDTH, HEIGHT = 520, 290
LEFT, RIGHT, TOP, BOTTOM = 42, 508, 12, 246
MOST_BARS = 120


def trimap_chart(names: Sequence[str], curves: Sequence[Mapping[int, float]]) -> Markup:
    """Draw trimap IoU against the band's width, a line for each folder."""
    y, grid = _vertical_axis([iou for curve in curves for iou in curve.values()])
    x = {width: LEFT + (RIGHT - LEFT) * width / max(curves[0]) for width in curves[0]}
    ticks = (tag("text.middle", width, x=x[width], y=BOTTOM + 18) for width in x)
    lines = []
    for index, (name, curve) in enumerate(zip(names, curves, strict=True)):
        points = " ".join(f"{x[width]:.1f},{y(iou):.1f}" for width, iou in curve.items())
        dots = (
            tag("circle", tag("title", f"{name}: {number(iou)}"), cx=x[width], cy=y(iou), r=3.5)
            for width, iou in curve.items()
        )
        lines.append(tag(f"g.{series(index)}", tag("polyline", points=points), dots))
    return _chart("Width of the band, in pixels", grid, ticks, lines)


def image_chart(values: np.ndarray, label: str) -> Markup:
    """Draw a bar for each image, highest first; of many images, for evenly spaced ones."""
    ordered = np.sort(values)[::-1]
    shown = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), MOST_BARS)).astype(int)]
    y, grid = _vertical_axis([0, *shown])
    step = (RIGHT - LEFT) / len(shown)
    bars = (
        tag(
            f"rect.{direction(value)}",
            tag("title", number(value)),
            x=LEFT + step * (index + 0.12),
            y=min(y(0), y(value)),
            width=step * 0.76,
            height=abs(y(value) - y(0)),
        )
        for index, value in enumerate(shown)
    )
    return _chart(label, grid, bars)


def series(index: int) -> str:
    """Return the CSS class that colours a folder."""
    return f"series{(index - 1) % 5 + 1 if index else 0}"


def _chart(label: str, *parts: object) -> Markup:
    caption = tag("text.middle", label, x=(LEFT + RIGHT) / 2, y=HEIGHT - 5)
    return tag("svg", parts, caption, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=label)


def _vertical_axis(values: Sequence[float]) -> tuple[Callable[[float], float], Markup]:
    """Return the height of a value, and grid lines at round numbers that enclose all values."""
    low, high = min(values), max(values)
    step = next(step for step in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50) if high - low <= 6 * step)
    last = math.ceil(high / step)
    first = min(math.floor(low / step), last - 1)

    def y(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (value / step - first) / (last - first)

    ticks = (count * step for count in range(first, last + 1))
    return y, join(
        (
            tag("line", x1=LEFT, x2=RIGHT, y1=y(tick), y2=y(tick)),
            tag("text.end", f"{tick:g}", x=LEFT - 8, y=y(tick) + 4),
        )
        for tick in ticks
    )
