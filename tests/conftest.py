import os
from pathlib import Path

import numpy as np
import pytest


def missing(reason):
    """Skip for want of optional data or software, except in CI, which must have everything."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = Path(os.environ.get("SPCRF_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        missing(f"no real data at {folder}: set SPCRF_DATA")
    return folder


@pytest.fixture(scope="session")
def extra():
    """Import a module from an optional extra: ``extra("torch")``."""

    def load(module):
        try:
            return __import__(module, fromlist=["*"])
        except ImportError:
            missing(f"{module} is not installed")

    return load


@pytest.fixture
def rng():
    return np.random.default_rng(0)
