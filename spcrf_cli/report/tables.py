"""A comparison as a table for the terminal, as JSON and as CSV."""

import csv
import io
import json
import math
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from spcrf.metrics import FIGURES, Difference, Evaluation
from spcrf_cli.report.comparison import Comparison

if TYPE_CHECKING:
    from spcrf.training import Training
    from spcrf.tuning import Tuning

JSON_FORMAT = 1


def number(value: float, sign: str = "") -> str:
    value = 99.99 if 99.99 < value < 100 else value  # 100.00 is for masks without a fault
    return "-" if math.isnan(value) else f"{value:{sign}z.2f}"


def interval(difference: Difference) -> str:
    if math.isnan(difference.low):
        return "-"
    return f"{number(difference.low, '+')} to {number(difference.high, '+')}"


def as_text(comparison: Comparison, per_class: bool, intervals: bool, curve: bool) -> str:
    figures, first = comparison.figures, comparison.results[0]
    rows = [["", *comparison.titles]]
    for index, (name, result) in enumerate(zip(comparison.names, comparison.results, strict=True)):
        rows.append([name, *(number(result[figure]) for figure in figures)])
        if index:
            rows.append(["  change", *(number(result[f] - first[f], "+") for f in figures)])
        if index and intervals:
            differences = comparison.differences[index - 1].values()
            rows.append(["  95% interval", *map(interval, differences)])
    parts = [_aligned(rows), comparison.method()]
    if curve:
        curves = [result.trimap_curve for result in comparison.results]
        rows = [["Trimap IoU", *comparison.names]]
        rows += [[f"width {w}", *(number(each[w]) for each in curves)] for w in curves[0]]
        parts.insert(0, _aligned(rows))
    if per_class:
        titles = {"mean_iou": "IoU"} | {f: comparison.title(f) for f in comparison.case_figures}
        parts[:0] = (_class_table(comparison, *each) for each in titles.items())
    return "\n\n".join(parts)


def _class_table(comparison: Comparison, figure: str, title: str) -> str:
    rows = [[title, *comparison.names]]
    for label, scores in zip(comparison.classes, comparison.per_class(figure).T, strict=True):
        if label or not FIGURES[figure].by_case:
            rows.append([comparison.class_name(label), *map(number, scores)])
    return _aligned(rows)


def as_json(comparison: Comparison, per_class: bool, intervals: bool) -> str:
    entries: list[dict[str, Any]] = []
    for name, result in zip(comparison.names, comparison.results, strict=True):
        entries.append({"name": name} | {f: _plain(result[f]) for f in comparison.figures})
        if len(curve := result.trimap_curve) > 1:
            entries[-1]["trimap_curve"] = {width: _plain(iou) for width, iou in curve.items()}
        if comparison.case_figures:
            entries[-1]["cases"] = _cases(comparison, result)
    if intervals:
        for entry, differences in zip(entries[1:], comparison.differences, strict=True):
            entry["differences"] = {
                figure: {key: _plain(value) for key, value in difference._asdict().items()}
                for figure, difference in differences.items()
            }
    if per_class:
        keys = {f: {"mean_iou": "iou", "average": "accuracy"}.get(f, f) for f in comparison.figures}
        tables = {key: comparison.per_class(f) for f, key in keys.items() if f != "global"}
        for row, entry in enumerate(entries):
            entry["classes"] = [
                {"id": label, "name": comparison.class_name(label)}
                | {key: _plain(table[row, column]) for key, table in tables.items()}
                for column, label in enumerate(comparison.classes)
            ]
    first = comparison.results[0]
    document: dict[str, Any] = {
        "format_version": JSON_FORMAT,
        "images": len(comparison.stems),
        "void": first.scorer.void if first.scorer.void >= 0 else None,
        "mean_over": first.mean_over,
        "results": entries,
    }
    if comparison.case_figures:
        document |= {"unit": comparison.unit, "tolerance": first.scorer.tolerance}
    return json.dumps(document, indent=2)


def _cases(comparison: Comparison, result: Evaluation) -> list[dict[str, Any]]:
    return [
        {"image": stem, "id": label, "name": comparison.class_name(label)}
        | dict(zip(comparison.case_figures, values, strict=True))
        for stem, classes in zip(comparison.stems, comparison.by_case(result), strict=True)
        for label, values in classes.items()
    ]


def as_csv(comparison: Comparison) -> bytes:
    """Return a row for each image and folder, with the mark that makes Excel read it as UTF-8."""
    file = io.StringIO()
    writer = csv.writer(file)
    labels = [label for label in comparison.classes if label]
    extra = [f"{figure}_{label}" for figure in comparison.case_figures for label in labels]
    writer.writerow(["image", "name", *comparison.figures, *extra])
    for name, result in zip(comparison.names, comparison.results, strict=True):
        columns = [result.per_image(figure) for figure in comparison.figures]
        for figure in comparison.case_figures:
            by_class = result.per_image_and_class(figure).T
            absent = np.full(len(comparison.stems), np.nan)
            columns += [by_class[label] if label < len(by_class) else absent for label in labels]
        table = np.column_stack(columns)
        for stem, values in zip(comparison.stems, table, strict=True):
            cells = ("" if math.isnan(value) else f"{value:.4f}" for value in values)
            writer.writerow([_inert(stem), _inert(name), *cells])
    return file.getvalue().encode("utf-8-sig", "backslashreplace")


def tuning_as_text(tuning: "Tuning") -> str:
    start, best = tuning.start, tuning.best
    values = [[name, f"{start[name]:g}", f"{best[name]:g}"] for name in start.values]
    scores = _held_out_rows(tuning, f"best of {len(tuning.trials)} trials", tuning.best_score)
    verdict = "Keeping the start: nothing beat it by more than chance."
    if tuning.improved:
        verdict = "Taking the best trial: it beats the start by more than chance."
    verdict += _warning(tuning, tuning.best_score)
    header = [start.model, "start", "best"]
    return "\n\n".join([_aligned([header, *values]), _aligned(scores), verdict])


def training_as_text(training: "Training") -> str:
    verdict = "Keeping the starting weights: the new ones did not beat them."
    if training.improved:
        verdict = "Taking the new weights: they beat the start, in all and on most images."
    verdict += _warning(training, training.trained_score)
    return f"{_aligned(_held_out_rows(training, 'trained', training.trained_score))}\n\n{verdict}"


def _warning(result: "Tuning | Training", score: float) -> str:
    kept = score if result.improved else result.start_score
    is_harmful = FIGURES[result.metric].sign * (result.network_score - kept) > 0
    return " On these images the network scores better without a CRF." if is_harmful else ""


def _held_out_rows(result: "Tuning | Training", name: str, score: float) -> list[list[str]]:
    return [
        [f"On {len(result.held_out)} held-out images", FIGURES[result.metric].title],
        ["network", number(result.network_score)],
        ["start", number(result.start_score)],
        [name, number(score)],
        ["  change", number(result.difference.change, "+")],
        ["  95% interval", interval(result.difference)],
    ]


def _inert(text: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _plain(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    rows = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        numbers = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("   ".join([row[0] + gaps[0], *numbers]))
    return "\n".join(lines)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)
