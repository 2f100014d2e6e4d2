"""`spcrf grid demo`: the noisy-X experiments, as a table and a figure."""

import io
import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

from spcrf.grid import demos
from spcrf_cli.formats.figures import EXTENSIONS, figure_format, figure_path
from spcrf_cli.running.outputs import Output

if TYPE_CHECKING:
    from matplotlib.axes import Axes

log = logging.getLogger("spcrf")

DEMOS = {"single": demos.single, "multi": demos.multi}
ROWS_SHOWN = 3
PANEL_INCHES = 1.5


@click.command(short_help="Denoise a letter X, and draw the results.")
@click.argument("name", type=click.Choice(DEMOS))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=".",
    help="The figure (.png, .svg or .pdf), or a folder for it.  [default: grid-NAME.png]",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the noise and the start.")
@click.option("--overwrite", is_flag=True, help="Replace a file that spcrf did not write.")
def demo(name: str, output: Path, seed: int, overwrite: bool) -> None:
    """Denoise a letter X as the CRF2D toolbox does, print the errors, and draw the results.

    `single` compares objectives on one image. `multi` compares optimisers on 50.

    \b
      spcrf grid demo multi -o multi.png
    """
    output = figure_path(output, f"grid-{name}")
    if not (file_format := figure_format(output)):
        raise click.BadParameter(f"end it in one of {', '.join(EXTENSIONS)}", param_hint="-o")
    target = Output.at(output)
    target.check(overwrite=overwrite)

    result = DEMOS[name](seed)
    click.echo(f"{'Method':<20}{'Error, %':>9}")
    for method, labels in result.labelings.items():
        click.echo(f"{method:<20}{result.error(labels):9.2f}")
    target.write(_figure(result, file_format), overwrite=overwrite)
    log.info(f"Wrote {output}")


def _figure(result: demos.Demo, file_format: str) -> bytes:
    from matplotlib.figure import Figure

    rows, columns = min(len(result.images), ROWS_SHOWN), len(result.labelings) + 2
    heights = [rows * PANEL_INCHES + 0.5] + ([3.5] if result.curves else [])
    figure = Figure((columns * PANEL_INCHES, sum(heights)), dpi=100, layout="compressed")
    parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    _draw_labelings(parts[0].subplots(rows, columns, squeeze=False), result)
    if result.curves:
        _draw_curves(parts[1].subplots(), result)
    file = io.BytesIO()
    figure.savefig(file, format=file_format)
    return file.getvalue()


def _draw_labelings(axes: np.ndarray, result: demos.Demo) -> None:
    panels = {"Truth": [result.truth] * len(axes), "Observed": result.images / 2} | {
        f"{method}\n{result.error(labels):.1f}% wrong": labels
        for method, labels in result.labelings.items()
    }
    for column, (title, pictures) in zip(axes.T, panels.items(), strict=True):
        column[0].set_title(title, fontsize=10)
        for panel, picture in zip(column, pictures, strict=False):
            panel.imshow(picture, cmap="gray", vmin=-1, vmax=1)
            panel.set(xticks=[], yticks=[])


def _draw_curves(axes: "Axes", result: demos.Demo) -> None:
    for optimizer, curve in result.curves.items():
        axes.plot(*zip(*curve, strict=True), label=optimizer)
    median = result.error(result.labelings["Median filter"])
    axes.axhline(median, color="grey", linestyle="--", label="Median filter")
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.set(xlabel="Training images seen", ylabel="Test error, %", xlim=(0, None), yscale="log")
    axes.set_yticks([2, 3, 5, 10, 20, 50])
    axes.minorticks_off()
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.legend(frameon=False)
