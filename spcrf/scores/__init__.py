"""Understanding the scores that pipelines save: their kind, their axes and their size."""

from spcrf.scores.activations import is_activation_maps
from spcrf.scores.deciding import decide
from spcrf.scores.options import Decision, ScoreOptions
from spcrf.scores.reading import Scores, as_scores

__all__ = ["Decision", "ScoreOptions", "Scores", "as_scores", "decide", "is_activation_maps"]
