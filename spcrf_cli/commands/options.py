"""Options that several commands share. Each decorator hands the command one object."""

import dataclasses
import functools
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from spcrf import InputError
from spcrf._shared.arrays import relative_steps
from spcrf.metrics import FIGURES, MEAN_RULES, Void
from spcrf.metrics.label_maps import MAP_NAMES
from spcrf.metrics.labels import LARGEST_ID
from spcrf.parameters import DEFAULT_MODEL, MODELS, PARAMETERS
from spcrf.scores.options import CLASS_AXES, FITS, KINDS
from spcrf_cli.commands.help import Decorator, Section
from spcrf_cli.datasets.images import ImageOptions
from spcrf_cli.datasets.masks import MASK_FORMATS
from spcrf_cli.datasets.scores import ScoreFileOptions
from spcrf_cli.datasets.truth import TruthFolder
from spcrf_cli.running.batch import Batch

INPUT = click.Path(exists=True, path_type=Path)
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)


def stack(*decorators: Decorator) -> Decorator:
    """Combine options, which --help then lists in this order."""
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


def gather(name: str, kind: Any, section: Section, *options: Decorator) -> Decorator:
    """Add options that are fields of the dataclass `kind`, and pass it on as `name`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathering(**given: Any) -> Any:
            names = [field.name for field in dataclasses.fields(kind) if field.name in given]
            gathered = kind(**{each: given.pop(each) for each in names})
            return command(**given, **{name: gathered})

        return section.of(*options)(gathering)

    return decorate


def number_option(name: str, kind: type, help: str) -> Decorator:
    """Return the option for a library keyword. The library checks it and knows its default."""
    metavar = "N" if kind is int else "X"
    return click.option(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=help)


def numbers(kind: Callable[[str], float], text: str) -> tuple[float, ...]:
    try:
        return tuple(map(kind, text.split(",")))
    except ValueError:
        raise click.BadParameter(
            f"expected numbers with commas between them, not {text!r}"
        ) from None


def integers(text: str) -> tuple[float, ...]:
    return numbers(int, text)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/0*([1-9]\d*)", text)
    if not match or int(match[1]) > int(match[2]):
        raise click.BadParameter(f"expected I/N with I from 1 to N, such as 3/8, not {text!r}")
    index, count = map(int, match.groups())
    return (index - 1) % count, count  # so job arrays that count from 0 cover every shard too


def _ranges(text: str) -> tuple[tuple[float, float], ...]:
    ends = numbers(float, text)
    if len(ends) % 2 or not all(map(float.__lt__, ends[::2], ends[1::2])):
        raise click.BadParameter("expected LOW,HIGH, or one such pair after another for each band")
    return tuple(zip(ends[::2], ends[1::2], strict=True))


def _spacing(text: str) -> tuple[float, ...]:
    with suppress(InputError):
        relative_steps(steps := numbers(float, text))
        return steps
    raise click.BadParameter("expected a positive number for each axis, such as 2.5,1,1")


def spacing_option(help: str) -> Decorator:
    help += "  [default: a NIfTI header's]"
    return click.option("--spacing", type=_spacing, metavar="Z,Y,X", help=help)


def _value_or_color(text: str) -> float | tuple[float, ...]:
    is_hex = re.fullmatch(r"#[0-9a-fA-F]{6}", text)
    values = tuple(bytes.fromhex(text[1:])) if is_hex else integers(text)
    if len(values) > 1 and (len(values) != 3 or not all(0 <= each <= 255 for each in values)):
        raise click.BadParameter(f"expected a value, or a colour such as 255,0,0, not {text!r}")
    return values if len(values) > 1 else values[0]


def _void(text: str) -> Void:
    if text.lower() in ("auto", "none"):
        return "auto" if text.lower() == "auto" else None
    if not re.fullmatch(r"-?\d+", text) or int(text) > LARGEST_ID:
        raise click.BadParameter(f"expected an id up to {LARGEST_ID}, or none, not {text!r}")
    return int(text)


class _LabelMap(click.Path):
    """A file, or else text for the library."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        is_text = re.fullmatch(r"[\w-]+|[\d*-]+:[\w\s:,*-]+", value) and not os.path.isfile(value)  # noqa: PTH113
        return value if is_text else super().convert(value, param, ctx)


def _run_as_batch(command: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(command)
    def running(batch: Batch, **given: Any) -> None:
        if batch.quiet:
            logging.getLogger("spcrf").setLevel(logging.WARNING)
        command(batch=batch, **given)
        batch.finish()

    return running


_BATCH = (
    click.option(
        "--list", "list_file", type=INPUT_FILE, help="Take only the names in this file, one a line."
    ),
    click.option(
        "--suffix",
        "suffixes",
        multiple=True,
        help="An ending to drop from names before pairing, such as _GT. Repeatable.",
    ),
    click.option("--overwrite", is_flag=True, help="Replace files that spcrf did not write."),
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(min=1),
        metavar="N",
        help="Cores to use.  [default: all that are allowed]",
    ),
    click.option("-q", "--quiet", is_flag=True, help="Print only results and errors."),
    click.option("--stamp", type=OUTPUT_FILE, help="Touch this file on full success, for Make."),
)
_SPREAD = (
    click.option(
        "--shard",
        metavar="I/N",
        type=_shard,
        default="1/1",
        help="Do only part I of N, in a job array.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
)

# Both pass `batch`. When the command returns, they list its failures or touch the stamp.
batch_options = stack(gather("batch", Batch, Section.BATCH, *_BATCH), _run_as_batch)
cluster_batch_options = stack(
    gather("batch", Batch, Section.BATCH, *_BATCH, *_SPREAD), _run_as_batch
)


mask_format_option = click.option(
    "--mask-format",
    type=click.Choice(MASK_FORMATS),
    help="Class ids in colour or in grey, 0 and 255, or a TIFF.  "
    "[default: palette; a scan or a GeoTIFF keeps its format]",
)
NODATA_AND_EXIF = (
    click.option(
        "--nodata", type=float, help="The value of pixels without data.  [default: the file's]"
    ),
    click.option(
        "--exif",
        type=click.Choice(["apply", "ignore"]),
        help="Whether to turn images as their orientation tag says.",
    ),
)

# Passes `image_options`.
with_image_options = gather(
    "image_options",
    ImageOptions,
    Section.IMAGES,
    click.option(
        "--value-range",
        type=_ranges,
        multiple=True,
        callback=lambda ctx, param, given: sum(given, ()) or None,
        metavar="LOW,HIGH",
        help="The image values that count as 0 and 255; once, or once for each band.  "
        "[default: 8-bit values stay; others are stretched]",
    ),
    click.option("--bands", type=integers, metavar="I,J,...", help="Use only these bands, from 0."),
    *NODATA_AND_EXIF,
    spacing_option("The size of a voxel. It makes a TIFF stack or an array a volume."),
)


# Passes `score_options`.
with_score_options = gather(
    "score_options",
    ScoreFileOptions,
    Section.SCORES,
    click.option(
        "--scores-are",
        type=click.Choice(KINDS),
        help="What the scores are, where their values leave it open.",
    ),
    click.option(
        "--class-axis",
        type=click.Choice([*CLASS_AXES, "0", "-1"]),
        metavar="first|last",
        callback=lambda ctx, param, axis: {"0": "first", "-1": "last"}.get(axis, axis),
        help="Where the classes are, if the sizes leave it open.",
    ),
    click.option(
        "--fit",
        type=click.Choice(FITS),
        help="How the image was fitted to the network: resized (stretch), padded at the bottom "
        "and right (crop), or padded all round (letterbox).",
    ),
    number_option("confidence", float, "For masks: the chance that a pixel's class is right."),
    click.option(
        "--unknown",
        type=_value_or_color,
        metavar="N|R,G,B",
        help="For masks: the value or the colour of unlabelled pixels.",
    ),
    number_option("class_count", int, "For masks or heat maps: how many classes exist."),
    number_option(
        "background",
        float,
        "If no map is for the background: the score that a class must pass, such as 0.5.",
    ),
    number_option(
        "background_power", float, "Or give the background (1 - the best map) to this power."
    ),
    click.option("--key", help="The array to take from a file that holds several."),
    click.option("--allow-pickle", is_flag=True, help="Load any pickle. Unsafe: it can run code."),
)


def _parameter_option(name: str) -> Decorator:
    parameter, default = PARAMETERS[name], MODELS[DEFAULT_MODEL].get(name)
    shown = "" if default is None else f"  [{DEFAULT_MODEL}: {default:g}]"
    return number_option(name, parameter.type, parameter.help + shown)


_model_options = Section.MODEL.of(
    click.option(
        "--model",
        type=click.Choice(MODELS),
        metavar="NAME",
        help=f"One of {', '.join(MODELS)}.  [default: {DEFAULT_MODEL}]",
    ),
    click.option("--params", type=INPUT_FILE, help="Settings from `spcrf tune`."),
    click.option(
        "--segments",
        type=INPUT,
        multiple=True,
        help="Superpixels from `spcrf segment`. Repeatable.  [default: the model's own]",
    ),
    click.option("--weights", type=INPUT_FILE, help="Weights from `spcrf train`, or CRF-RNN's."),
)
# Passes `model`, `params`, `segments`, `weights`, and each parameter under its own name.
with_model_options = stack(_model_options, Section.SETTINGS.of(*map(_parameter_option, PARAMETERS)))


# Passes `truth`, given an option called `root`.
truth_options = gather(
    "truth",
    TruthFolder,
    Section.TRUTH,
    click.option(
        "--void",
        metavar="N|none",
        type=_void,
        default="auto",
        help="The id of unlabelled pixels.  [default: 255, unless masks hold only 0 and 255]",
    ),
    click.option(
        "--classes",
        "classes_file",
        type=INPUT_FILE,
        help="One class a line, in id order: a name, then R G B for colour masks.",
    ),
    click.option(
        "--label-map",
        type=_LabelMap(exists=True, dir_okay=False, path_type=Path),
        metavar="NAME|PAIRS|FILE",
        help=f"Translate the truth's ids: by {', '.join(MAP_NAMES)}; by pairs such as 0:void,7:0; "
        "or by a file of such lines.",
    ),
    click.option(
        "--mean-over",
        type=click.Choice(MEAN_RULES),
        default="truth",
        show_default=True,
        help="Average over the classes in the truth, or also over those only predicted.",
    ),
)


# Passes `truth`.
with_truth = stack(
    click.option("--truth", "root", type=INPUT, required=True, help="The true masks."),
    truth_options,
)

metric_option = click.option(
    "--metric",
    type=click.Choice(FIGURES),
    default="mean_iou",
    metavar="NAME",
    help=f"The figure to improve: {', '.join(FIGURES)}.  [default: mean_iou]",
)
