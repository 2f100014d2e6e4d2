import inspect
import os
import subprocess
import sys

import numba
import pytest
from numba.core.caching import FunctionCache
from numba.core.cpu import CPUTargetOptions

from spcrf._compile.jit import _KernelFiles

HELPER = """
from spcrf._compile.jit import inline

@inline
def offset():
    return {}
"""
PROGRAM = """
import logging
from helper import offset
from spcrf._compile.jit import kernel

logging.basicConfig(level=logging.INFO)

@kernel
def add(x):
    return x + offset()

print(add(1))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(offset, **variables):
        (tmp_path / "helper.py").write_text(HELPER.format(offset))
        environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
        done = subprocess.run(
            [sys.executable, "-B", "program.py"],
            cwd=tmp_path, env=environment, capture_output=True, text=True, check=True,
        )  # fmt: skip
        return int(done.stdout), "compiling" in done.stderr

    return run


def test_numba_still_has_the_private_parts_that_kernels_use():
    advice = f"Numba {numba.__version__} has changed: adapt spcrf/_compile/jit.py"
    for name in "_index_key", "_load_overload", "load_overload", "save_overload":
        assert hasattr(FunctionCache, name), f"{advice} to the loss of {name}"
        assert len(inspect.signature(getattr(FunctionCache, name)).parameters) == 3, advice
    cache = getattr(numba.njit(cache=True)(lambda: None), "_cache", None)
    assert isinstance(cache, FunctionCache), f"{advice} to the loss of _cache"
    for name in "_py_func", "_cache_file":
        assert hasattr(cache, name), f"{advice} to the loss of {name}"
    assert hasattr(CPUTargetOptions, "_nrt"), f"{advice} to the loss of _nrt"


def test_workers_that_save_at_once_never_swap_their_code(tmp_path, monkeypatch):
    first, second = (_KernelFiles(str(tmp_path), "kernel", 0) for _ in range(2))
    first.save("for bytes", "its code")
    monkeypatch.setattr(second, "_load_index", dict)  # It read the index before that.
    monkeypatch.setattr(second, "_save_index", lambda _: None)  # And its own was written over.
    second.save("for floats", "other code")
    assert first.load("for bytes") == "its code"


def test_a_kernel_compiles_once_and_again_when_inlined_code_changes(run):
    assert [run(10), run(10), run(20)] == [(11, True), (11, False), (21, True)]


def test_kernels_run_where_nothing_can_be_cached(run, tmp_path):
    # A file in place of each folder stops root too, which permissions would not.
    blocker = tmp_path / "__pycache__"
    blocker.touch()
    assert run(10, HOME=str(blocker), XDG_CACHE_HOME=str(blocker)) == (11, True)


def test_a_read_only_install_caches_in_the_home_folder(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert [run(10, **home), run(10, **home)] == [(11, True), (11, False)]
