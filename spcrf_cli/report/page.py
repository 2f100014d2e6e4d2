"""The HTML report: one file that loads nothing, and whose size does not grow with the data."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

import jinja2
import numpy as np

import spcrf
from spcrf.metrics import FIGURES
from spcrf_cli.report.charts import image_chart, series_color, trimap_chart
from spcrf_cli.report.comparison import Comparison, Example
from spcrf_cli.report.gallery import gallery
from spcrf_cli.report.pictures import class_colors
from spcrf_cli.report.tables import interval, number

MOST_CLASS_ROWS = 40
MOST_CASE_ROWS = 20
MOST_CONFUSED_CLASSES = 24


class _Panel(NamedTuple):
    note: str
    content: object


def as_html(comparison: Comparison, load: Callable[[int], Example]) -> bytes:
    """Return the page. `load` reads the few images that it shows, by their place in the stems."""
    comparison = replace(comparison, names=_short_names(comparison.names))
    curves = [result.trimap_curve for result in comparison.results]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        comparison=comparison,
        names=comparison.names,
        is_pair=comparison.is_pair,
        trimap=None if np.isnan(comparison.results[0].trimap_iou) else trimap_chart(curves),
        images=_images(comparison),
        gallery=gallery(comparison, load),
        classes=_classes(comparison),
        confusion=_confusion(comparison),
        cases=_cases(comparison) if comparison.case_figures else None,
        sign=lambda figure: FIGURES[figure].sign,
        version=spcrf.__version__,
        map=map,
        number=number,
        interval=interval,
        direction=lambda change: (
            "gain" if change >= 0.005 else "loss" if change <= -0.005 else "level"
        ),
        series_color=series_color,
        class_name=comparison.class_name,
        class_color=lambda label: f"#{class_colors()[label % 256].tobytes().hex()}",
    )
    return page.encode(errors="backslashreplace")


def _short_names(names: Sequence[str]) -> list[str]:
    """Return the shortest ends of some paths that tell them apart. A report gets passed around."""
    for depth in itertools.count(1):
        ends = [str(PurePath(*PurePath(name).parts[-depth:])) for name in names]
        if len(set(ends)) == len(set(map(PurePath, names))):
            break
    return ends


def _images(comparison: Comparison) -> _Panel:
    before, after = comparison.ends[:, ~np.isnan(comparison.ends[1])]
    if not comparison.is_pair:
        note = f"MeanIOU of each image alone. The median image scores {number(np.median(after))}."
        return _Panel(note, image_chart(after, "Images, best to worst"))
    better, worse = np.sum(after > before), np.sum(after < before)
    return _Panel(
        f"Change in MeanIOU of each image alone. {better:,} improved, {worse:,} harmed, "
        f"{len(after) - better - worse:,} unchanged.",
        image_chart(after - before, "Images, most improved to most harmed"),
    )


def _classes(comparison: Comparison) -> _Panel:
    """List each class with its first and last IoU, its bar's value, and where that bar lies."""
    before, after = comparison.per_class()[[0, -1]]
    values = np.nan_to_num(after - before if comparison.is_pair else before)
    order = np.argsort(-values, kind="stable")
    note = "IoU of each class, " + ("by its change." if comparison.is_pair else "best first.")
    if len(order) > MOST_CLASS_ROWS:
        half = MOST_CLASS_ROWS // 2
        note += f" These are the first and last {half} of {len(order):,}; --per-class lists all."
        order = np.concatenate([order[:half], order[-half:]])
    low, high = min(values.min(), 0), max(values.max(), 1e-9)
    starts, lengths = (np.minimum(values, 0) - low) / (high - low), abs(values) / (high - low)
    columns = comparison.classes, before, after, values, starts, lengths
    return _Panel(note, [[column[row] for column in columns] for row in order])


def _cases(comparison: Comparison) -> dict[str, _Panel]:
    """List the worst classes, and the worst cases of a class, with their first and last figures."""
    figures, name = comparison.case_figures, comparison.class_name
    means = np.stack([comparison.per_class(figure)[[0, -1]].T for figure in figures], axis=1)
    classes = [
        (name(label), label, values)
        for label, values in zip(comparison.classes, means, strict=True)
        if not np.isnan(values).all()
    ]
    ends, absent = (comparison.by_case(comparison.results[end]) for end in (0, -1)), np.nan
    cases = [
        (
            f"{stem}: {name(label)}",
            label,
            np.column_stack(np.broadcast_arrays(old.get(label, absent), values)),
        )
        for stem, old, new in zip(comparison.stems, *ends, strict=True)
        for label, values in new.items()
    ]

    def panel(what: str, rows: list[tuple[str, int, np.ndarray]]) -> _Panel:
        note = f"{what}, lowest Dice first."
        if len(rows) > MOST_CASE_ROWS:
            note += f" These are {MOST_CASE_ROWS} of {len(rows):,}; --csv lists all."
        return _Panel(
            note,
            sorted(rows, key=lambda row: np.nan_to_num(row[2][0, 1], nan=100))[:MOST_CASE_ROWS],
        )

    return {
        "Surfaces by class": panel("Each class, averaged over its cases", classes),
        "Surfaces by case": panel("Each class of each case", cases),
    }


def _confusion(comparison: Comparison) -> _Panel:
    result = comparison.results[-1]
    labels = np.flatnonzero(result.true_pixels).tolist()
    note = f"Percent of each true class (row) that {comparison.names[-1]} gives to each class."
    if len(labels) > MOST_CONFUSED_CLASSES:
        hits = np.array([result.confusion[label, label] for label in labels])
        errors = result.true_pixels[labels] + result.predicted_pixels[labels] - 2 * hits
        worst = np.argsort(-errors, kind="stable")[:MOST_CONFUSED_CLASSES]
        labels = [labels[place] for place in sorted(worst)]
        note += f" These {len(labels)} classes take part in the most errors."
    return _Panel(note, labels)
