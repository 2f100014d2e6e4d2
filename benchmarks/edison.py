"""EDISON's mean shift, through pymeanshift in an environment of its own."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.peers import peer_python, run_peer

PYMEANSHIFT = """
import sys, time
import numpy as np, pymeanshift
images = list(np.load(sys.argv[1]).values())
start = time.perf_counter()
ids = [pymeanshift.segment(image, 7, 6.5, 20, pymeanshift.SPEEDUP_MEDIUM)[1] for image in images]
print(time.perf_counter() - start)
np.savez(sys.argv[2], *ids)
"""


def run_pymeanshift(images: Sequence[np.ndarray]) -> tuple[float, list[np.ndarray]]:
    """Return the seconds that EDISON takes at (7, 6.5, 20) and medium speed-up, and its ids."""
    python = peer_python(
        "pymeanshift",
        ["numpy==1.26.4", "setuptools", "wheel"],
        ["--no-build-isolation", "pymeanshift==0.2.2"],
    )
    with TemporaryDirectory() as folder:
        source, target = Path(folder, "images.npz"), Path(folder, "ids.npz")
        np.savez(source, *images)
        elapsed = run_peer(python, PYMEANSHIFT, source, target)
        with np.load(target) as ids:
            return elapsed, list(ids.values())
