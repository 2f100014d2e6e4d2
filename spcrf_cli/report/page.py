"""The HTML report: one file that loads nothing, and whose size does not grow with the data."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import PurePath

import numpy as np

import spcrf
from spcrf.metrics import FIGURES
from spcrf_cli.report.charts import image_chart, series, trimap_chart
from spcrf_cli.report.comparison import Comparison, Example
from spcrf_cli.report.gallery import gallery, swatch
from spcrf_cli.report.markup import Markup, direction, join, tag
from spcrf_cli.report.tables import interval, number

MOST_CLASS_ROWS = 40
MOST_CONFUSED_CLASSES = 24

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_SCRIPT = """addEventListener("input", ({target}) => {
  if (target.type === "range") target.parentNode.style.setProperty("--split", target.value + "%");
});"""


def as_html(comparison: Comparison, load: Callable[[int], Example]) -> bytes:
    """Return the page. `load` reads the few images that it shows, by their place in the stems."""
    names = _short_names(comparison.names)
    comparison = replace(comparison, names=names)
    title = f"{names[0]} → {names[-1]}" if len(names) > 1 else names[0]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", f"spcrf: {title}"),
        tag("style", Markup(resources.files(__package__).joinpath("page.css").read_text("utf-8"))),
    )
    body = tag(
        "body",
        tag("header", tag("p.brand", "spcrf evaluate"), tag("h1", title)),
        _summary(comparison),
        tag("div.columns", _trimap(comparison), _images(comparison)),
        gallery(comparison, load),
        tag("div.columns", _classes(comparison), _confusion(comparison)),
        tag("footer", f"spcrf {spcrf.__version__}"),
        tag("script", Markup(_SCRIPT)),
    )
    page = f"<!doctype html>{tag('html', head, body, lang='en')}"
    return page.encode(errors="backslashreplace")


def _short_names(names: Sequence[str]) -> list[str]:
    """Return the shortest ends of some paths that tell them apart. A report gets passed around."""
    for depth in itertools.count(1):
        ends = [str(PurePath(*PurePath(name).parts[-depth:])) for name in names]
        if len(set(ends)) == len(set(map(PurePath, names))):
            break
    return ends


def _panel(title: str, note: str, *content: object) -> Markup:
    return tag("section.panel", tag("h2", title), tag("p.note", note), content)


def _table(kind: str, header: Iterable[object], rows: Iterable[object]) -> Markup:
    head = tag("thead", tag("tr", (tag("th", tag("span", cell)) for cell in header)))
    body = tag("tbody", (tag("tr", row) for row in rows))
    return tag("div.scroll", tag(f"table.{kind}", head, body))


def _folder(comparison: Comparison, index: int) -> Markup:
    return join(tag(f"i.swatch.{series(index)}"), comparison.names[index])


def _summary(comparison: Comparison) -> Markup:
    rows = []
    for index, result in enumerate(comparison.results):
        cells = [tag("th", _folder(comparison, index))]
        for figure in comparison.figures:
            parts = [tag("strong", number(result[figure]))]
            if index:
                difference = comparison.differences[index - 1][figure]
                is_clear = difference.low > 0 or difference.high < 0
                color = direction(difference.change if is_clear else 0)
                parts.append(tag(f"b.{color}", number(difference.change, "+")))
                parts.append(tag("small", interval(difference)))
            cells.append(tag("td", parts))
        rows.append(cells)
    note = comparison.method()
    if len(rows) > 1:
        note += " Each change has its 95% interval below it, and is grey if that includes zero."
    header = ["", *(FIGURES[figure].title for figure in comparison.figures)]
    return tag("section.panel", _table("summary", header, rows), tag("p.note", note))


def _trimap(comparison: Comparison) -> Markup:
    if np.isnan(comparison.results[0].trimap_iou):
        return _panel("Near the boundaries", "The truth has no boundaries.")
    key = (tag("span", _folder(comparison, index)) for index in range(len(comparison.names)))
    return _panel(
        "Near the boundaries",
        "Trimap IoU: the mean IoU in a band around the true boundaries.",
        trimap_chart(comparison.names, [result.trimap_curve for result in comparison.results]),
        tag("div.key", key),
    )


def _images(comparison: Comparison) -> Markup:
    before, after = (comparison.results[index].per_image() for index in (0, -1))
    if len(comparison.results) == 1:
        values = after[~np.isnan(after)]
        note, label = f"The median image scores {number(np.median(values))}.", "best to worst"
    else:
        values = (after - before)[~np.isnan(after)]
        better, worse = np.sum(values > 0), np.sum(values < 0)
        note = f"{better:,} improved, {worse:,} harmed, {len(values) - better - worse:,} unchanged."
        label = "most improved to most harmed"
    what = "MeanIOU" if len(comparison.results) == 1 else "Change in MeanIOU"
    chart = image_chart(values, f"Images, {label}")
    return _panel("Image by image", f"{what} of each image alone. {note}", chart)


def _classes(comparison: Comparison) -> Markup:
    table, is_pair = comparison.per_class(), len(comparison.results) > 1
    values = np.nan_to_num(table[-1] - table[0] if is_pair else table[0])
    order = np.argsort(-values, kind="stable")
    note = "IoU of each class, " + ("by its change." if is_pair else "best first.")
    if len(order) > MOST_CLASS_ROWS:
        half = MOST_CLASS_ROWS // 2
        note += f" These are the first and last {half} of {len(order):,}; --per-class lists all."
        order = np.concatenate([order[:half], order[-half:]])

    low, high = min(values.min(), 0), max(values.max(), 1e-9)
    rows = []
    for column in order:
        label, value = comparison.classes[column], values[column]
        start, length = (min(value, 0) - low) / (high - low), abs(value) / (high - low)
        bar = tag(f"i.{direction(value)}", style=f"margin-left:{start:.1%};width:{length:.1%}")
        name = comparison.class_name(label)
        cells = [tag("th", swatch(label), name, title=name), tag("td", number(table[0, column]))]
        if is_pair:
            cells.append(tag("td", number(table[-1, column])))
            cells.append(tag(f"td.{direction(value)}", number(value, "+")))
        rows.append((cells, tag("td.bar", bar)))
    header = ["", "Before", "After", "Change", ""] if is_pair else ["", "IoU", ""]
    return _panel("Class by class", note, _table("classes", header, rows))


def _confusion(comparison: Comparison) -> Markup:
    result = comparison.results[-1]
    labels = np.flatnonzero(result.true_pixels).tolist()
    note = f"Percent of each true class (row) that {comparison.names[-1]} gives to each class."
    if len(labels) > MOST_CONFUSED_CLASSES:
        errors = np.zeros(len(result.true_pixels), np.int64)
        for (true, predicted), pixels in result.confusion.items():
            if true != predicted:
                errors[true] += pixels
                errors[predicted] += pixels
        labels = sorted(sorted(labels, key=lambda label: -errors[label])[:MOST_CONFUSED_CLASSES])
        note += f" These {len(labels)} classes take part in the most errors."

    def cell(true: int, predicted: int) -> Markup:
        share = result.confusion[true, predicted] / result.true_pixels[true]
        if share < 0.005:
            return tag("td")
        return tag(
            "td.hit" if true == predicted else "td.miss",
            f"{100 * share:.0f}",
            style=f"--share:{share**0.5:.0%}",
            title=f"{names[true]} as {names[predicted]}: {share:.2%}",
        )

    names = {label: comparison.class_name(label) for label in labels}
    rows = ((tag("th", names[true]), (cell(true, other) for other in labels)) for true in labels)
    return _panel("Confusion", note, _table("confusion", ["", *names.values()], rows))
