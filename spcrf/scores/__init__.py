"""Understanding the scores that pipelines save: their kind, their axes and their place."""

from spcrf.scores.activations import is_activation_maps
from spcrf.scores.deciding import decide
from spcrf.scores.options import Decision, Declared, ScoreOptions
from spcrf.scores.reading import Guide, as_scores, place, read_scores
from spcrf.scores.settled import Scores

__all__ = [
    "Decision",
    "Declared",
    "Guide",
    "ScoreOptions",
    "Scores",
    "as_scores",
    "decide",
    "is_activation_maps",
    "place",
    "read_scores",
]
