"""The report's charts, as inline SVG. They hold none of the user's text."""

import io
from collections.abc import Mapping, Sequence

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spcrf._shared.typing import Doubles

MOST_BARS = 120
_LEAST_BARS = 8  # that would fill the width

# These stand out on the light page and on the dark one.
_GREY, _GAIN, _LOSS = "#7d8799", "#16ab7a", "#e84c68"
_SERIES = "#5b78ed", "#e8890c", "#0fa3b1", "#b54ee0", "#7a9a01"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "spcrf",  # the same results give the same page
    "font.size": 12,
    "axes.axisbelow": True,
    "axes.labelcolor": _GREY,
    "axes.linewidth": 0,
    "grid.color": f"{_GREY}40",
    "xtick.bottom": False,
    "xtick.color": _GREY,
    "ytick.left": False,
    "ytick.color": _GREY,
}
_styled = matplotlib.style.context(["default", _STYLE])


def series_color(index: int) -> str:
    """Return the colour of a folder. The first, which is the one to beat, is grey."""
    return _SERIES[(index - 1) % len(_SERIES)] if index else _GREY


@_styled
def trimap_chart(curves: Sequence[Mapping[int, float]]) -> Markup:
    """Draw trimap IoU against the band's width, a line for each folder."""
    axes = _axes("Width of the band, in pixels", list(curves[0]))
    for index, curve in enumerate(curves):
        axes.plot(list(curve), list(curve.values()), "o-", color=series_color(index), linewidth=2)
    return _svg(axes)


@_styled
def image_chart(values: Doubles, label: str, color: str = _GAIN) -> Markup:
    """Draw a bar for each image, highest first; of many images, for evenly spaced ones."""
    ordered = np.sort(values)[::-1]
    shown = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), MOST_BARS)).astype(int)]
    axes = _axes(label, [])
    axes.bar(range(len(shown)), shown, color=np.where(shown < 0, _LOSS, color))
    spare = max(_LEAST_BARS - len(shown), 0) / 2
    axes.set_xlim(-1 - spare, len(shown) + spare)
    return _svg(axes)


def _axes(label: str, ticks: Sequence[int]) -> Axes:
    axes = Figure((7.2, 4), layout="constrained").subplots()
    axes.set(xlabel=label, xticks=ticks, xmargin=0.02)
    axes.grid(axis="y")
    axes.yaxis.set_major_formatter("{x:zg}")
    return axes


def _svg(axes: Axes) -> Markup:
    file = io.StringIO()
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    axes.figure.figure.savefig(file, format="svg", transparent=True, metadata=metadata)
    return Markup("".join(file.getvalue().partition("<svg")[1:]))
