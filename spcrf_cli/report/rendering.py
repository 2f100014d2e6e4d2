"""What the HTML reports share: one file that loads nothing, and does not grow with the data."""

import itertools
from collections.abc import Sequence
from pathlib import PurePath

import jinja2

import spcrf
from spcrf_cli.report.charts import series_color
from spcrf_cli.report.tables import number


def render(template: str, **values: object) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(version=spcrf.__version__, number=number, series_color=series_color)
    return templates.get_template(template).render(values).encode(errors="backslashreplace")


def short_names(names: Sequence[str]) -> list[str]:
    """Return the shortest ends of some paths that tell them apart. A report gets passed around."""
    for depth in itertools.count(1):
        ends = [str(PurePath(*PurePath(name).parts[-depth:])) for name in names]
        if len(set(ends)) == len(set(map(PurePath, names))):
            break
    return ends
