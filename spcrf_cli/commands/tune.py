"""`spcrf tune`: labelled images to a parameter file."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from spcrf._shared.arrays import relative_steps
from spcrf.metrics import FIGURES
from spcrf.refining import Setup, peak_bytes, set_up
from spcrf.tuning import DEFAULT_BUDGET, Sample, Tuner
from spcrf.tuning.trials import KEPT_BYTES
from spcrf.tuning.tuner import check_sample, common_classes
from spcrf_cli.commands import options
from spcrf_cli.datasets.images import ImageOptions
from spcrf_cli.datasets.inputs import LAYER, Reader, sources
from spcrf_cli.datasets.pairing import Pair
from spcrf_cli.datasets.scores import ScoreFileOptions
from spcrf_cli.datasets.truth import TruthFolder
from spcrf_cli.report.tables import tuning_as_text
from spcrf_cli.running import memory
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.outputs import Output

log = logging.getLogger("spcrf")


@click.command()
@click.argument("images", type=options.INPUT)
@click.argument("scores", type=options.INPUT)
@click.option(
    "-o", "--output", type=options.OUTPUT_FILE, required=True, help="The TOML file to write."
)
@options.with_truth
@click.option("--metric", type=click.Choice(FIGURES), default="mean_iou", show_default=True)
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

    # Every file is read once now, so that none can fail an hour into the search.
    pairs = batch.pair(*sources(images, scores, segments), truth.source)
    loader = _Loader(
        Reader(image_options, score_options.with_colors(truth.classes.colors)).decided(pairs),
        truth,
        setup,
    )
    facts = [fact for _, fact in batch.map(loader.check, pairs)]
    batch.check()
    classes = common_classes(count for count, _ in facts)
    truths = [pair[truth.source.role] for pair in pairs]
    scorer = truth.scorer(truths, classes, figures=[metric])
    for _ in batch.map(lambda pair: bool(truth.prepare(pair[truth.source.role], scorer)), pairs):
        pass
    batch.check()

    room = (memory.budget() - KEPT_BYTES) // max(size for _, size in facts)
    jobs = int(max(1, min(batch.cores, room)))
    log.info(f"Tuning {setup.model.name} on {len(pairs)} images, with up to {budget} trials")
    with batch.progress(tuner.most_solutions(len(pairs)), "image") as bar:
        progress = bar.update if bar else lambda: None
        result = tuner.run(
            lambda i: loader.load(pairs[i]), len(pairs), scorer, jobs, progress, truths
        )
    click.echo(tuning_as_text(result))
    Output.at(output).write(result.to_toml().encode(), overwrite=batch.overwrite)
    log.info(f"Wrote {output}")


@dataclass(frozen=True)
class _Loader:
    """Reads pairs of scores, an image, any layers, and the truth."""

    reader: Reader
    truth: TruthFolder
    setup: Setup

    def load(self, pair: Pair) -> Sample:
        inputs = self.reader.open(pair)
        return Sample(
            inputs.colors(),
            inputs.scores,
            self.truth.read(pair[self.truth.source.role]),
            relative_steps(inputs.options.spacing),
            [inputs.layer(path) for path in pair.all(LAYER)] or None,
        )

    def check(self, pair: Pair) -> tuple[int | None, int]:
        """Return the number of classes, if the scores show it, and the memory for a trial."""
        sample = self.load(pair)
        scores = sample.scores
        shape, bands = sample.colors.shape, sample.colors.values.shape[-1]
        size = peak_bytes(shape, len(scores.ids), bands, scribbles=scores.are_scribbles)
        # Lattices and first messages are kept from one trial to the next.
        return check_sample(sample, self.setup), 2 * size
