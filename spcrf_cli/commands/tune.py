"""`spcrf tune`: labelled images to a parameter file."""

import logging
from pathlib import Path
from typing import Any

import click

from spcrf.refining import set_up
from spcrf.tuning import DEFAULT_BUDGET, Tuner
from spcrf_cli.commands import options
from spcrf_cli.commands.help import Command
from spcrf_cli.datasets.images import ImageOptions
from spcrf_cli.datasets.inputs import sources
from spcrf_cli.datasets.scores import ScoreFileOptions
from spcrf_cli.datasets.truth import TruthFolder
from spcrf_cli.report.tables import tuning_as_text
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.labelled import read_labelled
from spcrf_cli.running.outputs import Output

log = logging.getLogger("spcrf")


@click.command(cls=Command)
@click.argument("images", type=options.INPUT)
@click.argument("scores", type=options.INPUT)
@click.option(
    "-o", "--output", type=options.OUTPUT_FILE, required=True, help="The TOML file to write."
)
@options.with_truth
@options.metric_option
@click.option(
    "--budget",
    type=click.IntRange(min=1),
    default=DEFAULT_BUDGET,
    show_default=True,
    metavar="TRIALS",
    help="The most sets of parameters to try.",
)
@click.option(
    "--fixed", multiple=True, metavar="NAME", help="A parameter to leave as it is. Repeatable."
)
@options.with_model_options
@options.with_score_options
@options.with_image_options
@options.batch_options
def tune(
    images: Path,
    scores: Path,
    output: Path,
    truth: TruthFolder,
    metric: str,
    budget: int,
    fixed: tuple[str, ...],
    model: str | None,
    params: Path | None,
    segments: tuple[Path, ...],
    weights: Path | None,
    score_options: ScoreFileOptions,
    image_options: ImageOptions,
    batch: Batch,
    **parameters: Any,
) -> None:
    """Search for the parameters that best refine these SCORES on these IMAGES.

    Half of the images are held out. The file keeps the starting parameters unless the search's
    best beats them there by more than chance.

    \b
      spcrf tune images/ scores/ --truth labels/ -o tuned.toml
      spcrf refine images/ scores/ -o masks/ --params tuned.toml
    """
    setup = set_up(model, params, weights, layers=len(segments) or None, **parameters)
    names = [name.replace("-", "_") for name in fixed]
    tuner = Tuner(setup, metric, budget, names, truth.mean_over)
    Output.at(output).check(overwrite=batch.overwrite)

    inputs = sources(images, scores, segments)
    labelled, jobs = read_labelled(
        batch, inputs, truth, image_options, score_options, setup, metric
    )
    log.info(f"Tuning {setup.model.name} on {labelled.images} images, with up to {budget} trials")
    with batch.progress(tuner.most_solutions(labelled.images), "image") as bar:
        progress = bar.update if bar else lambda: None
        result = tuner.run(labelled, jobs, progress)
    click.echo(tuning_as_text(result))
    Output.at(output).write(result.to_toml().encode(), overwrite=batch.overwrite)
    log.info(f"Wrote {output}")
