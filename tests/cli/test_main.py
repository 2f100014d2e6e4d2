import re
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import spcrf
from spcrf.parameters import PARAMETERS
from spcrf_cli.errors import describe
from spcrf_cli.main import COMMANDS, cli
from tests.cli.helpers import save_scenes

IMPORTS = """
import sys
from spcrf_cli.main import cli
for line in sys.argv[1:]:
    cli(line.split(), standalone_mode=False)
print(*sys.modules)
"""


def imported_by(*lines):
    output = subprocess.check_output([sys.executable, "-c", IMPORTS, *lines], text=True)
    return set(output.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    assert not imported_by("--help", "segment --help", "refine --help") & {"numba", "cv2", "joblib"}


def test_a_default_refine_imports_only_what_it_needs(workdir):
    save_scenes(2)
    modules = imported_by("refine images scores -o out")
    assert "numba" in modules
    assert not modules & {"cv2", "scipy.linalg", "skimage", "matplotlib", "torch", "tifffile"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads(name):
    assert f"{name} [OPTIONS]" in CliRunner().invoke(cli, [name, "--help"]).stdout


def sections(*command):
    """Return the options under each heading of a command's help."""
    page = CliRunner().invoke(cli, [*command, "--help"]).stdout
    parts = re.split(r"^(\S.*):$", page, flags=re.MULTILINE)[1:]
    listed = (re.findall(r"^  (?:-\w, )?(--[\w-]+)", part, re.MULTILINE) for part in parts[1::2])
    return dict(zip(parts[::2], listed, strict=True))


@pytest.mark.parametrize(
    "path", ["segment", "refine", "evaluate", "tune", "train", "grid train", "grid predict"]
)
def test_help_explains_every_option_once_and_starts_with_a_few(path):
    command = cli
    for name in path.split():
        command = command.get_command(None, name)
    options = [each for each in command.params if isinstance(each, click.Option)]
    found = sections(*path.split())
    listed = [name for names in found.values() for name in names]
    assert sorted(listed) == sorted(["--help", *(max(each.opts, key=len) for each in options)])
    assert all(each.help for each in options)
    assert next(iter(found)) == "Options"
    assert len(found["Options"]) <= 8
    assert {each.opts[-1] for each in options if each.required} <= set(found["Options"])


def test_the_models_parameters_come_last():
    *_, last = sections("refine").values()
    assert last == [f"--{name.replace('_', '-')}" for name in PARAMETERS]


def test_version():
    assert CliRunner().invoke(cli, ["--version"]).stdout == f"spcrf {spcrf.__version__}\n"


def test_keywords_are_shown_as_options():
    error = spcrf.InputError('give `fit="crop"`,\n`class_axis=` or `value_range=(0, 255)`')
    assert describe(error) == "give --fit crop, --class-axis or --value-range 0,255"
