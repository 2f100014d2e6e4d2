"""The `spcrf` entry point: the table of commands, logging and exit codes."""

import gc
import importlib
import io
import logging
import os
import signal
import sys
import warnings
from typing import Any

import click

import spcrf
from spcrf_cli.errors import describe

# Each is the function of the same name in spcrf_cli.commands.NAME, imported only when it runs.
COMMANDS = {
    "refine": "Pull a network's scores onto the image's edges, and write masks.",
    "evaluate": "Score masks or scores against the truth, or compare them.",
    "tune": "Fit a model's parameters to labelled images.",
    "train": "Fine-tune the default model on labelled images.",
    "segment": "Split images into superpixels: small regions of one colour.",
    "grid": "Learn a two-class labelling from a few labelled images, with no network.",
}


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if progress_bars := sys.modules.get("tqdm"):
            progress_bars.tqdm.write(self.format(record), file=sys.stderr)
        else:
            click.echo(self.format(record), err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"spcrf_cli.commands.{name}"), name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        _log_to_stderr(ctx)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (spcrf.InputError, OSError, MemoryError) as error:
            click.echo(f"Error: {describe(error)}", err=True)
            ctx.exit(2 if isinstance(error, spcrf.InputError) else 1)


def _log_to_stderr(ctx: click.Context) -> None:
    log, handler = logging.getLogger("spcrf"), _StderrHandler()
    ctx.call_on_close(lambda previous=log.level: log.setLevel(previous))
    ctx.call_on_close(lambda: log.removeHandler(handler))
    log.setLevel(logging.INFO)
    log.addHandler(handler)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(spcrf.__version__, prog_name="spcrf", message="%(prog)s %(version)s")
def cli() -> None:
    """Sharpen a segmentation network's masks, by pulling them onto the image's edges.

    \b
      spcrf refine images/ scores/ -o masks/
      spcrf evaluate scores/ masks/ --truth labels/
    """


def main() -> None:
    """Run the command as a process of its own."""
    # Python cannot interrupt a compiled kernel, and every output is safe against a kill.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # --jobs decides how many cores work, so NumPy's linear algebra gets no threads of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba makes many lasting objects, which the collector would search again and again.
    gc.set_threshold(100_000)
    # Once glibc has freed a block this large, it stops giving smaller ones back to the system, to
    # fault them in again for the next file.
    bytes(1 << 24)
    # Decoders remark on metadata that does not matter here, and on damage that spcrf reports.
    warnings.filterwarnings("ignore", module=r"PIL\.|rasterio")
    logging.getLogger("tifffile").addHandler(logging.NullHandler())
    # A name that the terminal's encoding lacks must not cost the results.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="spcrf")
    finally:
        # That spares the last collection, without which Triton reports its own objects as leaks.
        if "triton" not in sys.modules:
            gc.freeze()
