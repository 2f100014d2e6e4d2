"""The HTML report of folders with no truth: how they differ, not which is better."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from spcrf_cli.report.changes import Change, share
from spcrf_cli.report.charts import image_chart, series_color
from spcrf_cli.report.examples import Example
from spcrf_cli.report.gallery import gallery
from spcrf_cli.report.rendering import render, short_names

MOST_CLASS_ROWS = 40


def changes_as_html(
    folders: Sequence[str],
    changes: Sequence[Mapping[str, Change]],
    class_names: Sequence[str],
    load: Callable[[int], Example],
) -> bytes:
    """Return the page. `changes` lead from each folder but the last to the last."""
    names, images = short_names(folders), list(changes[0].values())
    percents = np.array([change.percent for change in images])
    losses = np.array([sum(change.before[c] for c in change.vanished) for change in images])
    groups = {"Most changed": np.argsort(-percents, kind="stable").tolist()}
    if losses.any():
        worst = np.argsort(-losses, kind="stable")[: np.count_nonzero(losses)]
        groups["Where a class vanished"] = worst.tolist()
    cards, legend = gallery(groups, load, names, class_names)

    totals = [Change.total(each.values()) for each in changes]
    before, after, _ = totals[0]
    vanished = Counter(label for change in images for label in change.vanished)
    labels = sorted(before | after, key=lambda label: (-abs(after[label] - before[label]), label))
    return render(
        "changes.html",
        names=names,
        legend=legend,
        gallery=cards,
        stems=list(changes[0]),
        images=images,
        folders=[(total, each.values()) for total, each in zip(totals, changes, strict=True)],
        chart=image_chart(percents, "Images, most changed to least", series_color(1)),
        classes=[(c, before[c], after[c], vanished[c]) for c in labels[:MOST_CLASS_ROWS]],
        class_count=len(labels),
        share=share,
    )
