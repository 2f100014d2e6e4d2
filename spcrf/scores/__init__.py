"""Understanding the scores that pipelines save: their kind, their axes and their size."""

from spcrf.scores.axes import fits
from spcrf.scores.options import CLASS_AXES, FITS, KINDS, AmbiguousScores, ScoreOptions
from spcrf.scores.reading import Scores, as_scores, is_activation_maps

__all__ = [
    "CLASS_AXES",
    "FITS",
    "KINDS",
    "AmbiguousScores",
    "ScoreOptions",
    "Scores",
    "as_scores",
    "fits",
    "is_activation_maps",
]
