"""Score masks against the truth."""

from spcrf.metrics.counting import Counts, Scorer, Truth
from spcrf.metrics.evaluation import evaluate, make_scorer
from spcrf.metrics.figures import BASIC_FIGURES, FIGURES
from spcrf.metrics.results import Difference, Evaluation, compare

__all__ = [
    "BASIC_FIGURES",
    "FIGURES",
    "Counts",
    "Difference",
    "Evaluation",
    "Scorer",
    "Truth",
    "compare",
    "evaluate",
    "make_scorer",
]
