"""No command writes over an input, whatever the options."""

from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from spcrf import InputError
from spcrf_cli.commands.options import INPUT, OUTPUT_FILE
from spcrf_cli.running.outputs import Output
from tests.cli.helpers import contents, refine, run, save, save_scenes, scene


@pytest.fixture(autouse=True)
def _files(workdir):
    save_scenes(4)
    for name in *range(4), "spare":
        save(f"labels/{name}.png", scene()[2])
    Path("classes.txt").write_text("a\nb\nc\n")
    Path("start.toml").write_text('format_version = 1\nmodel = "densecrf"\n')
    Path("link.csv").symlink_to("labels/0.png")
    Path("alias").symlink_to("labels")


EVALUATE = "evaluate scores --truth labels --classes classes.txt"
TUNE = "tune images scores --truth labels --budget 1 --params start.toml"


@pytest.mark.parametrize(
    "command",
    [
        f"{EVALUATE} --csv labels/0.png",
        f"{EVALUATE} --csv labels/spare.png",
        f"{EVALUATE} --csv classes.txt",
        f"{EVALUATE} --csv link.csv",
        f"{EVALUATE} --html alias/../scores/1.npy",
        f"{EVALUATE} --html images/1.png --images images",
        f"{TUNE} -o scores/3.npy",
        f"{TUNE} -o start.toml",
        "grid train images --truth labels -o alias/0.png",
        "grid train images --truth labels --classes classes.txt -o classes.txt",
    ],
)
def test_a_named_output_may_not_be_an_input(command):
    before = contents(".")
    assert "would replace its input" in run(*command.split(), "--overwrite", status=2)
    assert contents(".") == before


def test_a_batch_spares_the_inputs_of_other_pairs_and_those_behind_links():
    Path("images/1.png").unlink()
    Path("images/1.png").symlink_to("../labels/2.png")
    before = Path("labels/2.png").read_bytes()
    message = refine("--overwrite", "--shard", "1/2", output="alias", status=1)
    assert "alias/2.png: the mask would replace its input" in message
    assert Path("labels/2.png").read_bytes() == before


def test_outputs_may_lie_among_the_inputs():
    refine(output="images/masks")
    assert "4 written" in refine("--iterations", 1, output="images/masks")


def test_a_new_command_is_guarded_by_its_parameters_alone():
    @click.command()
    @click.argument("folder", type=INPUT)
    @click.argument("output", type=OUTPUT_FILE)
    def new(folder, output):
        Output.at(output).write(b"text", overwrite=True)

    with pytest.raises(InputError, match="its input"):
        CliRunner().invoke(new, "labels labels/1.png", catch_exceptions=False)
