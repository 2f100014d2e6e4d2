"""Importing the library changes nothing for the rest of a program, and costs little."""

import subprocess
import sys

UNCHANGED = """
import importlib, logging, os, pkgutil, random, signal, sys, threading, warnings
import numba, numpy, PIL.Image, scipy.sparse.linalg, scipy.special
import skimage.color, skimage.segmentation

def state():
    return {
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "interpreter": (list(sys.path), sys.getrecursionlimit(), sys.excepthook),
        "threads": threading.active_count(),
        "random": (random.getstate(), numpy.random.get_state()[1].tolist()),
        "NumPy": (numpy.geterr(), numpy.get_printoptions()),
        "Numba": {name: value for name, value in vars(numba.config).items() if name.isupper()},
        "Pillow": PIL.Image.MAX_IMAGE_PIXELS,
    }

WITH_PYTORCH = "torch", "cuda", "network", "fitting", "muon"
before = state()
import spcrf
for module in pkgutil.walk_packages(spcrf.__path__, "spcrf."):
    if {*module.name.split(".")}.isdisjoint(WITH_PYTORCH):  # It has effects of its own.
        importlib.import_module(module.name)
        changed = [name for name, value in state().items() if value != before[name]]
        assert not changed, f"{module.name} changed {changed}"
"""
LIGHT = """
import sys
from spcrf.refining import set_up

set_up("dense-potts")
assert not {"numba", "scipy", "skimage", "torch"} & set(sys.modules)
"""


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_module_has_a_process_wide_effect():
    run(UNCHANGED)


def test_choosing_a_model_and_an_engine_loads_no_heavy_library():
    run(LIGHT)
