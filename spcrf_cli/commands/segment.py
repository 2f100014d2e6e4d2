"""`spcrf segment`: images to segment-filtered images."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

import spcrf
from spcrf._shared.threads import using
from spcrf.superpixels import METHODS, SETTINGS, check_size, resolve_settings
from spcrf_cli.commands import options
from spcrf_cli.commands.help import Command, Decorator, Section
from spcrf_cli.datasets.images import ImageOptions, array_file, encode_image, open_bands
from spcrf_cli.datasets.pairing import Pair, Source
from spcrf_cli.formats import Use, extensions
from spcrf_cli.formats.raster import UPRIGHT
from spcrf_cli.running.batch import Batch
from spcrf_cli.running.making import Products
from spcrf_cli.running.memory import reserve

# Mean shift works in strips; the other methods hold the whole image many times over.
BYTES_PER_PIXEL = {"meanshift": 16, "other": 400}
BYTES_PER_VALUE = 8


def _setting_option(name: str) -> Decorator:
    defaults = ", ".join(
        f"{method}: {own[name]:g}" for method, own in METHODS.items() if name in own
    )
    setting = SETTINGS[name]
    return options.number_option(name, setting.type, f"{setting.help}  [{defaults}]")


@click.command(cls=Command)
@click.argument("images", type=options.INPUT)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT_FOLDER,
    required=True,
    help="Folder for the images, with each segment in its mean colour.",
)
@click.option(
    "--ids", type=options.OUTPUT_FOLDER, help="Also write segment numbers, as .npy or NIfTI."
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    default="meanshift",
    show_default=True,
    help="How to find the segments.",
)
@Section.SETTINGS.of(*map(_setting_option, SETTINGS))
@options.with_image_options
@options.cluster_batch_options
def segment(
    images: Path,
    output: Path,
    ids: Path | None,
    method: str,
    image_options: ImageOptions,
    batch: Batch,
    **settings: Any,
) -> None:
    """Split IMAGES, a folder or one file, into superpixels.

    Each pixel gets its segment's mean colour. `spcrf refine --segments` reads the result.

    \b
      spcrf segment images/ -o meanshift/
      spcrf segment images/ -o bgps/ --method bgps --count 15
    """
    job = _Job(method, resolve_settings(method, settings), image_options)
    folders = {"segments": output} | ({"ids": ids} if ids else {})
    source = Source(images, extensions(Use.IMAGE), "image", has_bands=True)
    pairs = batch.pair(source, outputs=folders)
    batch.make(job, pairs, folders, asdict(job))


@dataclass(frozen=True)
class _Job:
    method: str
    settings: Mapping[str, Any]
    image_options: ImageOptions

    def __call__(self, pair: Pair, threads: int) -> Products:
        image = open_bands(pair.all("image"), self.image_options.ndim)
        check_size(self.method, image.shape)
        per_pixel = BYTES_PER_PIXEL.get(self.method, BYTES_PER_PIXEL["other"])
        upright = self.image_options.exif != "ignore"
        size = math.prod(image.shape) * (per_pixel + BYTES_PER_VALUE * image.bands)
        with reserve(lambda _: size), using(threads):
            colors = image.colors(self.image_options, upright)
            spacing = image.spacing(self.image_options)
            ids = spcrf.segment(colors, self.method, spacing=spacing, **self.settings)
            # An image that was not turned hands its tag on, so that `refine` can line the two up.
            filtered = encode_image(
                spcrf.segment_filter(colors, ids),
                UPRIGHT if upright else image.orientation,
                image.raster,
            )
            return {"segments": filtered, "ids": array_file(ids, image.raster)}
