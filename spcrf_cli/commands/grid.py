"""`spcrf grid`: train and apply the two-class grid CRF."""

import logging
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from spcrf import InputError
from spcrf.grid import GridCRF, KumarHebert
from spcrf.grid.inference import INFERENCE
from spcrf.grid.inputs import ExampleError
from spcrf.grid.objectives import LOSSES
from spcrf.grid.optimizers import OPTIMIZERS
from spcrf.grid.storage import read_model, to_toml
from spcrf_cli.commands import options
from spcrf_cli.commands.grid_demo import demo
from spcrf_cli.commands.grid_jobs import predict_one, read_examples
from spcrf_cli.commands.help import Command, Section
from spcrf_cli.datasets.classes import read_classes
from spcrf_cli.datasets.features import FeatureOptions
from spcrf_cli.datasets.pairing import Source
from spcrf_cli.formats import Use, extensions
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.outputs import Output

log = logging.getLogger("spcrf")

_with_feature_options = options.gather(
    "feature_options",
    FeatureOptions,
    Section.IMAGES,
    click.option(
        "--channel-axis",
        type=click.Choice(["first", "last"]),
        help="Where arrays have their channels.  [default: from the sizes]",
    ),
    *options.NODATA_AND_EXIF,
)


@click.group()
def grid() -> None:
    """Learn a two-class labelling from a few labelled images, with no network.

    \b
      spcrf grid train images/ --truth masks/ -o model.toml
      spcrf grid predict new/ --params model.toml -o predicted/
    """


@grid.command(cls=Command, short_help="Train a model on images or arrays and their masks.")
@click.argument("features", type=options.INPUT)
@click.option("--truth", type=options.INPUT, required=True, help="Masks: 0/1, 0/255 or -1/+1.")
@click.option("-o", "--output", type=options.OUTPUT_FILE, required=True, help="The model file.")
@Section.TRUTH.of(
    click.option(
        "--void", type=int, help="The value of unlabelled pixels.  [default: 255 beside 0/1]"
    ),
    click.option(
        "--classes", type=options.INPUT_FILE, help="The two classes' colours, for RGB masks."
    ),
)
@Section.SETTINGS.of(
    click.option(
        "--scales",
        default=",".join(f"{scale:g}" for scale in KumarHebert.scales),
        type=lambda text: () if text == "none" else options.numbers(float, text),
        metavar="S,...|none",
        show_default=True,
        help="Also look at each channel blurred by these widths, in pixels.",
    ),
    click.option("--quadratic-nodes", is_flag=True, help="Also use a pixel's values in pairs."),
    click.option("--quadratic-edges", is_flag=True, help="The same for neighbours' differences."),
    click.option("--normalized", is_flag=True, help="Scale each pixel's values to unit length."),
    click.option(
        "--inference",
        type=click.Choice(INFERENCE),
        default="bp",
        show_default=True,
        help="How to find the labels.",
    ),
    click.option(
        "--objective",
        type=click.Choice(LOSSES),
        help="What training maximises.  [default: marginal; for smd, conditional]",
    ),
    click.option("--l2", default=GridCRF.l2, show_default=True, help="Penalty on large weights."),
    click.option(
        "--optimizer",
        type=click.Choice(OPTIMIZERS),
        default="bfgs",
        show_default=True,
        help="How to find the weights.",
    ),
    click.option("--passes", type=int, help="The most passes over the training set."),
    click.option("--step", type=float, help="The first step size of sgd and smd."),
    click.option("--batch-size", type=int, help="Images for each update of sgd and smd."),
)
@_with_feature_options
@options.batch_options
def train(
    features: Path,
    truth: Path,
    output: Path,
    void: int | None,
    classes: Path | None,
    scales: tuple[float, ...],
    quadratic_nodes: bool,
    quadratic_edges: bool,
    normalized: bool,
    inference: str,
    objective: str | None,
    l2: float,
    optimizer: str,
    feature_options: FeatureOptions,
    batch: Batch,
    **optimizer_settings: Any,
) -> None:
    """Train on FEATURES, a folder or one file: images, or .npy arrays with any channels.

    Every mask needs its features. Features with no mask are left out.

    \b
      spcrf grid train images/ --truth masks/ -o model.toml
    """
    engine = KumarHebert(scales, quadratic_nodes, quadratic_edges, normalized)
    colors = read_classes(classes).colors if classes else None
    crf = GridCRF(
        engine,
        inference,
        objective,
        _configured(optimizer, optimizer_settings),
        l2,
        channel_axis=0,
        void=void,
        threads=batch.cores,
    )
    pairs = batch.pair(
        Source(truth, extensions(Use.MASK), "mask"),
        Source(features, extensions(Use.IMAGE), "features"),
    )
    target = Output.at(output)
    target.check(overwrite=batch.overwrite)

    images, masks = read_examples(pairs, engine, colors, feature_options, batch)
    try:
        with batch.progress(None, "image") as bar:
            crf.fit(images, masks, lambda _, seen: bar is None or bar.update(seen - bar.n))
    except ExampleError as error:
        path = pairs[error.index]["features" if error.in_image else "mask"]
        raise InputError(f"{path}: {error.cause}") from None
    target.write(to_toml(crf.model_).encode(), overwrite=batch.overwrite)
    wrong = 100 * (1 - crf.score(images, masks))
    log.info(f"Wrote {output}; it gets {wrong:.2f}% of the training pixels wrong")


def _configured(name: str, settings: dict[str, Any]) -> Any:
    optimizer: Any = OPTIMIZERS[name]
    given = {key: value for key, value in settings.items() if value is not None}
    for key in given.keys() - vars(optimizer).keys():
        raise InputError(f'`{key}=` is for `optimizer="sgd"` or `optimizer="smd"`, not {name}')
    return replace(optimizer, **given)


@grid.command(cls=Command, short_help="Label images or arrays with a trained model.")
@click.argument("features", type=options.INPUT)
@click.option("--params", type=options.INPUT_FILE, required=True, help="The model file.")
@click.option("-o", "--output", type=options.OUTPUT_FOLDER, required=True, help="Folder for masks.")
@click.option(
    "--probabilities",
    type=options.OUTPUT_FOLDER,
    help="Also write (2,H,W) probabilities here, as .npy, for spcrf refine.",
)
@options.mask_format_option
@_with_feature_options
@options.cluster_batch_options
def predict(
    features: Path,
    params: Path,
    output: Path,
    probabilities: Path | None,
    mask_format: str | None,
    feature_options: FeatureOptions,
    batch: Batch,
) -> None:
    """Label FEATURES, a folder or one file, with a model from `spcrf grid train`.

    \b
      spcrf grid predict new/ --params model.toml -o predicted/
    """
    model = read_model(params)
    folders = {"mask": output} | ({"probabilities": probabilities} if probabilities else {})
    source = Source(features, extensions(Use.IMAGE), "features")
    pairs = batch.pair(source, outputs=folders)
    settings = {"grid": to_toml(model), "mask_format": mask_format, **asdict(feature_options)}
    batch.make(partial(predict_one, model, mask_format, feature_options), pairs, folders, settings)


grid.add_command(demo)
