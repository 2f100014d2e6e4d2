"""`spcrf refine`: images and scores to masks."""

import logging
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

import spcrf
from spcrf._shared.arrays import relative_steps
from spcrf._shared.colors import Colors
from spcrf.backends import BACKENDS, DEFAULT_BACKEND
from spcrf.refining import Problem, Setup, peak_bytes, set_up, unrefined_labels
from spcrf_cli.commands import options
from spcrf_cli.commands.help import Command, Section
from spcrf_cli.commands.refine_instances import MASKS, InstanceRun, with_instance_options
from spcrf_cli.datasets.classes import Classes, read_classes
from spcrf_cli.datasets.images import ImageOptions, array_file, encode_image
from spcrf_cli.datasets.inputs import LAYER, Inputs, Reader, sources
from spcrf_cli.datasets.masks import check_mask_format, mask_file
from spcrf_cli.datasets.pairing import Pair
from spcrf_cli.datasets.scores import ScoreFileOptions
from spcrf_cli.formats.coco import is_coco
from spcrf_cli.report.changes import Change, summary
from spcrf_cli.report.examples import Example
from spcrf_cli.report.pictures import with_void
from spcrf_cli.report.sheets import sheet
from spcrf_cli.report.slices import View
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.cutouts import check_flat, cutout_file
from spcrf_cli.running.making import Noted
from spcrf_cli.running.memory import reserve, zeros
from spcrf_cli.running.outputs import Content

log = logging.getLogger("spcrf")


@click.command(cls=Command)
@click.argument("images", type=options.INPUT)
@click.argument("scores", type=options.INPUT)
@click.option("-o", "--output", type=MASKS, required=True, help="Folder for masks, or a COCO file.")
@click.option("--overlays", type=options.OUTPUT_FOLDER, help="Also draw before and after here.")
@click.option("--cutouts", type=options.OUTPUT_FOLDER, help="Also write cut-outs (RGBA) here.")
@click.option(
    "--probabilities",
    type=options.OUTPUT_FOLDER,
    help="Also write each class's probability here, as .npy or NIfTI.",
)
@options.mask_format_option
@with_instance_options
@options.with_model_options
@Section.MODEL.of(
    click.option(
        "--engine",
        type=click.Choice(BACKENDS),
        default=DEFAULT_BACKEND,
        show_default=True,
        help="numba runs on the CPU, cuda on a GPU, and pydensecrf is for comparing.",
    )
)
@options.with_score_options
@Section.SCORES.of(
    click.option(
        "--classes",
        type=options.INPUT_FILE,
        help="One class a line, in id order: a name, then R G B for colour masks.",
    )
)
@options.with_image_options
@options.cluster_batch_options
def refine(
    images: Path,
    scores: Path,
    output: Path,
    mask_format: str | None,
    probabilities: Path | None,
    overlays: Path | None,
    cutouts: Path | None,
    instances: bool,
    annotations: Path | None,
    model: str | None,
    params: Path | None,
    segments: tuple[Path, ...],
    weights: Path | None,
    engine: str,
    score_options: ScoreFileOptions,
    classes: Path | None,
    image_options: ImageOptions,
    batch: Batch,
    **parameters: Any,
) -> None:
    """Pull a network's SCORES onto the edges of the IMAGES, and write a mask for each.

    Each is a folder or one file; files pair by name. SCORES may be logits, probabilities or
    masks. Running the same command again does only what is missing or out of date.

    \b
      spcrf refine images/ scores/ -o masks/
      spcrf refine images/ scores/ -o masks/ --overlays pictures/
      spcrf refine images/ results.json --instances -o refined.json
    """
    setup = set_up(model, params, weights, engine, len(segments) or None, **parameters)
    if not batch.scheduler:  # A cluster's workers have devices of their own.
        setup = setup.on()
    check_mask_format(mask_format, image_options.ndim, classes=2)
    _check_apart(masks=output, overlays=overlays, cutouts=cutouts)
    wanted = {
        "mask": output,
        "probabilities": probabilities,
        "overlay": overlays,
        "cutout": cutouts,
    }
    folders = {role: folder for role, folder in wanted.items() if folder}
    if instances or annotations or is_coco(scores):
        run = InstanceRun(images, folders, setup, weights, image_options, batch)
        run.start(scores, score_options, annotations)
        return

    pairs = batch.pair(*sources(images, scores, segments), outputs=folders)
    names, colors = read_classes(classes) if classes else Classes(())
    reader = Reader(image_options, score_options.with_colors(colors))
    reader = reader.decided(pairs, count_classes=bool(probabilities))
    scratch = probabilities.absolute() if probabilities else None
    job = _Job(
        reader, setup, mask_format, scratch, bool(overlays), bool(cutouts), names, not batch.quiet
    )
    settings = (
        asdict(setup.parameters) | asdict(reader) | {"engine": engine, "mask_format": mask_format}
    )
    if names:  # Overlays show them.
        settings["class_names"] = names
    shared, may_fork = [weights] if weights else [], not setup.backend.has_device
    changes = batch.make(job, pairs, folders, settings, shared, processes=may_fork)
    for line in summary({pair.stem: each for pair, each in changes.items() if each}, names):
        log.info(line)


def _check_apart(**folders: Path | None) -> None:
    taken: dict[Path, str] = {}
    for name, folder in folders.items():
        if folder and (first := taken.setdefault(folder.resolve(), name)) != name:
            raise spcrf.InputError(
                f"{name} are named like {first}; give --{name} a folder of its own"
            )


@dataclass(frozen=True)
class _Job:
    reader: Reader
    setup: Setup
    mask_format: str | None
    probabilities: Path | None
    overlays: bool
    cutouts: bool
    class_names: tuple[str, ...]
    notes_change: bool

    def __call__(self, pair: Pair, threads: int) -> Noted:
        inputs = self.reader.open(pair)
        scores, shape, bands = inputs.scores, inputs.shape, inputs.image.bands
        check_mask_format(self.mask_format, len(shape), scores.classes)
        if self.cutouts:
            check_flat(inputs.image)
        layers = pair.all(LAYER)
        self.setup.check(shape, scores.classes, len(layers) or None)
        size_with = partial(
            peak_bytes, shape, len(scores.ids), bands, scribbles=scores.are_scribbles
        )
        with reserve(size_with, threads) as fit:
            colors = inputs.colors()
            folder = self.probabilities
            out = zeros((scores.classes, *shape), folder) if folder else None
            segments = [inputs.layer(path) for path in layers] or None
            steps = relative_steps(inputs.options.spacing)
            result = Problem(self.setup, colors, scores, steps, segments, fit).solve(out=out)
            mask = mask_file(
                result.labels, result.classes, self.mask_format, result.valid, inputs.like
            )
            products: dict[str, tuple[Content, str]] = {"mask": mask}
            if self.probabilities:
                products["probabilities"] = array_file(result.probabilities, inputs.like)
            if self.cutouts:
                seen = Colors(colors.values, result.valid)
                products["cutout"] = cutout_file(inputs.image, inputs.upright, seen, result.labels)
            if not (self.overlays or self.notes_change):
                return Noted(products)
            example = _example(inputs, colors, result)
            if self.overlays:
                products["overlay"] = encode_image(sheet(example, self.class_names))
            return Noted(products, Change.of(example.before, example.after))


def _example(inputs: Inputs, colors: Colors, result: spcrf.Refinement) -> Example:
    """Return the masks before and after. Where scribbles say nothing, there is no class before."""
    scores, shape = inputs.scores, inputs.shape
    before = with_void(unrefined_labels(scores, shape, colors.valid), result.valid)
    if scores.are_scribbles:
        before = with_void(before, scores.scribbled(shape))
    view = View.of(shape, inputs.options.spacing, inputs.like.scan) if len(shape) == 3 else None
    after = with_void(result.labels, result.valid)
    return Example(inputs.image.shown(colors), None, before, after, view)
