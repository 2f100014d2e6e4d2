"""Score masks against the truth."""

from spcrf.metrics.evaluation import Void, evaluate, make_scorer
from spcrf.metrics.figures import BASIC_FIGURES, FIGURES, MEAN_RULES, SCAN_FIGURES
from spcrf.metrics.measures import Truth
from spcrf.metrics.results import Difference, Evaluation, compare
from spcrf.metrics.scorer import Counts, Scorer

__all__ = [
    "BASIC_FIGURES",
    "FIGURES",
    "MEAN_RULES",
    "SCAN_FIGURES",
    "Counts",
    "Difference",
    "Evaluation",
    "Scorer",
    "Truth",
    "Void",
    "compare",
    "evaluate",
    "make_scorer",
]
