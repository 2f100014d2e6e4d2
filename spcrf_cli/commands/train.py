"""`spcrf train`: labelled images to weights for the model `learned`."""

import logging
from pathlib import Path
from typing import Any

import click

from spcrf.refining import set_up
from spcrf.training import DEFAULT_STEPS, Trainer
from spcrf_cli.commands import options
from spcrf_cli.commands.help import Command
from spcrf_cli.datasets.images import ImageOptions
from spcrf_cli.datasets.inputs import sources
from spcrf_cli.datasets.scores import ScoreFileOptions
from spcrf_cli.datasets.truth import TruthFolder
from spcrf_cli.report.tables import training_as_text
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.labelled import read_labelled
from spcrf_cli.running.outputs import Output

log = logging.getLogger("spcrf")


@click.command(cls=Command)
@click.argument("images", type=options.INPUT)
@click.argument("scores", type=options.INPUT)
@click.option(
    "-o", "--output", type=options.OUTPUT_FILE, required=True, help="The .npz file to write."
)
@options.with_truth
@options.metric_option
@click.option(
    "--steps",
    type=click.IntRange(min=1),
    default=DEFAULT_STEPS,
    metavar="N",
    show_default=True,
    help="How long to train.",
)
@options.with_model_options
@options.with_score_options
@options.with_image_options
@options.batch_options
def train(
    images: Path,
    scores: Path,
    output: Path,
    truth: TruthFolder,
    metric: str,
    steps: int,
    segments: tuple[Path, ...],
    score_options: ScoreFileOptions,
    image_options: ImageOptions,
    batch: Batch,
    **choices: Any,
) -> None:
    """Fine-tune the default model's network to refine these SCORES on these IMAGES.

    A third of the images are held out. The file keeps the starting weights unless the new ones
    beat them there. It takes minutes, and needs the torch extra.

    \b
      spcrf train images/ scores/ --truth labels/ -o mine.npz
      spcrf refine images/ scores/ -o masks/ --weights mine.npz
    """
    setup = set_up(layers=len(segments) or None, **choices)
    trainer = Trainer(setup, metric, steps, truth.mean_over)
    Output.at(output).check(overwrite=batch.overwrite)
    Output.at(output).check_writable()

    inputs = sources(images, scores, segments)
    labelled, jobs = read_labelled(
        batch, inputs, truth, image_options, score_options, setup, metric
    )
    log.info(f"Training on {labelled.images} images, for {steps} steps")
    with batch.progress(steps, "step") as bar:
        result = trainer.run(labelled, jobs, batch.cores, bar.update if bar else lambda: None)
    click.echo(training_as_text(result))
    Output.at(output).write(result.weights.to_bytes(), overwrite=batch.overwrite)
    log.info(f"Wrote {output}")
