"""From an image and its scores to a result. Batches `set_up` once, and solve a `Problem` each."""

from spcrf.refining.problem import Problem
from spcrf.refining.setup import Setup, set_up
from spcrf.refining.tiling import peak_bytes
from spcrf.refining.unrefined import unrefined_labels

__all__ = ["Problem", "Setup", "peak_bytes", "set_up", "unrefined_labels"]
