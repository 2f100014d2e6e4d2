"""`spcrf evaluate`: folders of predictions against ground truth."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from spcrf.metrics import BASIC_FIGURES, SCAN_FIGURES
from spcrf.metrics.measures import DEFAULT_TOLERANCE
from spcrf_cli.commands import options
from spcrf_cli.commands.help import Command, Section
from spcrf_cli.datasets.scores import ScoreFileOptions
from spcrf_cli.datasets.truth import TruthFolder
from spcrf_cli.report import tables
from spcrf_cli.report.changes import summary
from spcrf_cli.report.comparison import REPORT_WIDTHS
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.outputs import Output
from spcrf_cli.running.scoring import Scoring

log = logging.getLogger("spcrf")

BOUNDARY_FIGURES = "boundary_iou", "boundary_f"


@click.command(cls=Command)
@click.argument("predictions", nargs=-1, required=True, type=options.INPUT)
@click.option(
    "--truth", "root", type=options.INPUT, help="The true masks.  [default: only compare folders]"
)
@options.truth_options
@click.option("--html", type=options.OUTPUT_FILE, help="Write a report to look at here.")
@click.option("--images", type=options.INPUT, help="The images, for the report's pictures.")
@click.option("--per-class", is_flag=True, help="Also give the figures of each class.")
@click.option("--csv", type=options.OUTPUT_FILE, help="Write each image's figures here.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@Section.FIGURES.of(
    click.option("--intervals", is_flag=True, help="A 95% interval for each change."),
    click.option("--boundary", is_flag=True, help="Boundary IoU and boundary F-score."),
    click.option(
        "--trimap-widths",
        type=options.integers,
        metavar="W,W,...",
        help="IoU within this many pixels of the true boundaries, besides 5.",
    ),
    click.option(
        "--surface",
        is_flag=True,
        help="Dice, 95th-percentile Hausdorff distance and surface Dice.  [default: for scans]",
    ),
    click.option(
        "--tolerance",
        type=click.FloatRange(min=0),
        metavar="MM",
        help=f"How far surfaces may lie apart for surface Dice.  [default: {DEFAULT_TOLERANCE:g}]",
    ),
    options.spacing_option("A voxel's size in millimetres."),
)
@options.with_score_options
@options.batch_options
def evaluate(
    predictions: Sequence[Path],
    truth: TruthFolder,
    spacing: Sequence[float] | None,
    per_class: bool,
    boundary: bool,
    surface: bool,
    tolerance: float | None,
    intervals: bool,
    trimap_widths: Sequence[int] | None,
    as_json: bool,
    csv: Path | None,
    html: Path | None,
    images: Path | None,
    score_options: ScoreFileOptions,
    batch: Batch,
) -> None:
    """Score PREDICTIONS, each a folder or a file of masks or scores, against the truth.

    Changes are from the first of them, so put the network's own scores there. With no truth, it
    shows how they differ from the last, which must hold masks.

    \b
      spcrf evaluate scores/ masks/ --truth labels/
      spcrf evaluate scores/ masks/ --html report.html --images images/
    """
    if images and not html:
        raise click.UsageError("--images is for the report: give --html FILE too")
    if intervals and len(predictions) < 2:
        raise click.UsageError("--intervals compares predictions: give at least two folders")
    if csv and html and csv.resolve() == html.resolve():
        raise click.UsageError("--csv and --html name one file: give each its own")
    for path in filter(None, (csv, html)):
        Output.at(path).check(overwrite=batch.overwrite)

    if not truth.root:
        wanted = per_class, boundary, surface, intervals, trimap_widths, as_json, csv, tolerance
        if len(predictions) < 2 or any(wanted):
            raise click.UsageError(
                "give --truth DIR for any figures; without it, two folders can only be compared"
            )
        last = replace(truth, root=predictions[-1], voxel_size=spacing)
        _compare(predictions, last, html, images, score_options, batch)
        return

    figures = [*BASIC_FIGURES, *(BOUNDARY_FIGURES if boundary or html else ())]
    if surface or spacing or tolerance is not None:
        figures += SCAN_FIGURES
    scoring = Scoring(
        batch,
        predictions,
        replace(truth, voxel_size=spacing),
        score_options,
        figures=figures,
        tolerance=DEFAULT_TOLERANCE if tolerance is None else tolerance,
        trimap_widths=trimap_widths or (REPORT_WIDTHS if html else ()),
        confusion=bool(html),
    )
    photographs = scoring.find_images(images) if images else {}
    comparison = scoring.run()

    if as_json:
        click.echo(tables.as_json(comparison, per_class, intervals))
    else:
        click.echo(tables.as_text(comparison, per_class, intervals, curve=bool(trimap_widths)))
    if csv:
        Output.at(csv).write(tables.as_csv(comparison), overwrite=batch.overwrite)
    if html:
        from spcrf_cli.report.page import as_html

        _write(html, as_html(comparison, partial(scoring.example, photographs)), batch)


def _compare(
    roots: Sequence[Path],
    last: TruthFolder,
    html: Path | None,
    images: Path | None,
    score_options: ScoreFileOptions,
    batch: Batch,
) -> None:
    """Show how the folders differ from the `last`."""
    scoring = Scoring(batch, roots[:-1], last, score_options, figures=())
    photographs = scoring.find_images(images) if images else {}
    changes, names = scoring.changes(), last.classes.names
    for root, each in zip(roots, changes, strict=False):
        click.echo("\n  ".join([f"From {root} to {last.root}:", *summary(each, names)]))
    log.info("With no --truth, this does not tell which is better")
    if html:
        from spcrf_cli.report.changes_page import changes_as_html

        load = partial(scoring.example, photographs)
        _write(html, changes_as_html(list(map(str, roots)), changes, names, load), batch)


def _write(path: Path, page: bytes, batch: Batch) -> None:
    Output.at(path).write(page, overwrite=batch.overwrite)
    log.info(f"Wrote {path}")
