"""An unchanged package that imports pydensecrf gets the drop-in, but only on request."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

import spcrf
from spcrf.pydensecrf import eigen

ROOT = str(Path(spcrf.__file__).parents[1])
THEIRS = """
def owner():
    import pydensecrf.densecrf as dcrf
    from pydensecrf.utils import unary_from_softmax
    assert unary_from_softmax([[1.0], [1.0]]).shape == (2, 1)
    return dcrf.DenseCRF2D.__module__
"""
WORKERS = """
import multiprocessing, subprocess, sys
import spcrf.pydensecrf, theirs
if __name__ == "__main__":
    spcrf.pydensecrf.install()
    for method in sys.argv[1:]:
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(theirs.owner))
    print(theirs.owner(), flush=True)
    spcrf.pydensecrf.install()
    subprocess.run([sys.executable, "-c", "import theirs; print(theirs.owner())"])
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python beside an unchanged package, with another pydensecrf on its path."""
    (tmp_path / "theirs.py").write_text(THEIRS)
    (tmp_path / "workers.py").write_text(WORKERS)
    (tmp_path / "site/pydensecrf").mkdir(parents=True)
    (tmp_path / "site/pydensecrf/__init__.py").write_text("IS_REAL = True")

    def run(*arguments, path=f"{ROOT}{os.pathsep}{tmp_path / 'site'}"):
        environment = os.environ | {"PYTHONPATH": path}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


def test_every_kind_of_worker_gets_the_drop_in(python):
    methods = multiprocessing.get_all_start_methods()
    result = python("workers.py", *methods)
    assert result.stdout.split() == ["spcrf.pydensecrf.densecrf"] * (len(methods) + 2), result


def test_the_printed_path_needs_no_change_to_any_program(python):
    path = python("-m", "spcrf.pydensecrf").stdout.strip()
    assert ROOT in path.split(os.pathsep)
    result = python("-c", "import theirs; print(theirs.owner())", path=path)
    assert result.stdout.strip() == "spcrf.pydensecrf.densecrf"


def test_the_real_one_is_neither_hidden_unasked_nor_swapped_halfway(python):
    program = "import spcrf.pydensecrf.utils, pydensecrf; print(pydensecrf.IS_REAL)"
    result = python("-c", f"{program}; spcrf.pydensecrf.install()")
    assert result.stdout.strip() == "True"
    assert "already imported" in result.stderr


def test_the_reference_engine_is_never_the_drop_in(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydensecrf.densecrf", spcrf.pydensecrf.densecrf)
    with pytest.raises(spcrf.InputError, match="drop-in"):
        spcrf.refine([[0, 9], [0, 9]], [[0.2, 0.7]] * 2, model="densecrf", engine="pydensecrf")


@pytest.mark.parametrize("convert", [eigen.matrixXf, eigen.vectorXf])
def test_none_is_of_the_wrong_type(convert):
    with pytest.raises(TypeError, match="None"):
        convert(None)
