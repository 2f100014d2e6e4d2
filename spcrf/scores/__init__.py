"""Understanding the scores that pipelines save: their kind, their axes and their size."""

from spcrf.scores.activations import is_activation_maps
from spcrf.scores.options import CLASS_AXES, FITS, KINDS, AmbiguousScores, ScoreOptions
from spcrf.scores.reading import Scores, as_scores

__all__ = [
    "CLASS_AXES",
    "FITS",
    "KINDS",
    "AmbiguousScores",
    "ScoreOptions",
    "Scores",
    "as_scores",
    "is_activation_maps",
]
