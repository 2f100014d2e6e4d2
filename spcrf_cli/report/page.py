"""The HTML report of folders scored against a truth."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spcrf.metrics import FIGURES
from spcrf_cli.report.charts import image_chart, trimap_chart
from spcrf_cli.report.comparison import Comparison
from spcrf_cli.report.examples import Example
from spcrf_cli.report.gallery import gallery
from spcrf_cli.report.rendering import render, short_names
from spcrf_cli.report.tables import interval, number

MOST_CLASS_ROWS = 40
MOST_CASE_ROWS = 20
MOST_CONFUSED_CLASSES = 24


class _Panel(NamedTuple):
    note: str
    content: object


def as_html(comparison: Comparison, load: Callable[[int], Example]) -> bytes:
    """Return the page. `load` reads the few images that it shows, by their place in the stems."""
    comparison = replace(comparison, names=short_names(comparison.names))
    curves = [result.trimap_curve for result in comparison.results]
    cards, legend = gallery(_extremes(comparison), load, comparison.names, comparison.class_names)
    return render(
        "page.html",
        comparison=comparison,
        names=comparison.names,
        stems=comparison.stems,
        is_pair=comparison.is_pair,
        trimap=None if np.isnan(comparison.results[0].trimap_iou) else trimap_chart(curves),
        images=_images(comparison),
        gallery=cards,
        legend=legend,
        classes=_classes(comparison),
        confusion=_confusion(comparison),
        cases=_cases(comparison) if comparison.case_figures else None,
        sign=lambda figure: FIGURES[figure].sign,
        map=map,
        interval=interval,
        direction=lambda change: (
            "gain" if change >= 0.005 else "loss" if change <= -0.005 else "level"
        ),
    )


def _extremes(comparison: Comparison) -> dict[str, list[int]]:
    """Find where the last folder gains and loses most on the first; else its best and worst."""
    before, after = comparison.ends
    differs = np.nansum(abs(after - before)) > 0
    rank = after - before if differs else after - np.nanmedian(after)
    order = np.argsort(rank, kind="stable").tolist()
    highest = [i for i in order[::-1] if rank[i] > 0 or (rank[i] == 0 and not differs)]
    titles = ("Most improved", "Most harmed") if differs else ("Best images", "Worst images")
    return dict(zip(titles, (highest, [i for i in order if rank[i] < 0]), strict=True))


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
