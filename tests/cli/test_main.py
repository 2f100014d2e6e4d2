import subprocess
import sys

import pytest
from click.testing import CliRunner

import spcrf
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


def test_version():
    assert CliRunner().invoke(cli, ["--version"]).stdout == f"spcrf {spcrf.__version__}\n"


def test_keywords_are_shown_as_options():
    error = spcrf.InputError('give `fit="crop"`,\n`class_axis=` or `value_range=(0, 255)`')
    assert describe(error) == "give --fit crop, --class-axis or --value-range 0,255"
