"""Leaving out the labels that cannot win. A photograph uses few of a network's classes.

Dropped labels get no messages but keep their share of each pixel's probability, pooled as "the
rest". A label that is second everywhere can still win once the noise in first place is smoothed
away, and negative weights can sink all the others. So each choice of labels is checked against the
rest that it leaves, and a larger one is tried if it fails.
"""

import math
from dataclasses import dataclass

import numpy as np

from spcrf.engine.filtering import chunk_lanes

# Each attempt drops the labels whose messages could not raise a logit by more than this. Below
# 1 / e, a label's feedback on itself cannot even triple its probability.
_MESSAGE_LIMITS = (2.3, 1 / math.e, 0.01)
_MAX_ODDS = 0.5
_FREE_LANE_ODDS = 0.1  # Of the limit: weaker labels are not worth even a spare lane.

_MAX_MEAN_REST = 5e-3
_CONTENDER = 0.3
_MAX_CONTENDED = 5e-5


@dataclass(frozen=True)
class LabelSet:
    """A mask of the labels kept, and the most that messages could multiply the others' odds."""

    kept: np.ndarray
    lift: float

    @classmethod
    def everything(cls, classes: int) -> "LabelSet":
        return cls(np.ones(classes, bool), lift=0.0)

    def suffices(self, rest: np.ndarray) -> bool:
        """Tell whether the rest, after an update, would have stayed out of contention."""
        if not self.lift:
            return True
        contended = np.count_nonzero(rest > _CONTENDER / self.lift) / rest.size
        return bool(contended <= _MAX_CONTENDED and rest.mean() * self.lift <= _MAX_MEAN_REST)


def label_sets(best_odds: np.ndarray, reach: float, slack: float) -> list[LabelSet]:
    """List ever larger sets of labels to try, ending with all of them.

    `best_odds` is each label's best showing against a pixel's top label, and `reach` the message
    that a label would get if it were certain everywhere. A `slack` below 1 keeps more.
    """
    ranked = np.argsort(-best_odds, kind="stable")
    best_probability = best_odds / (1 + best_odds)
    counts = set()
    for limit in _MESSAGE_LIMITS:
        odds = math.sqrt(slack) * limit / max(reach - limit, limit / _MAX_ODDS)
        needed = int(np.count_nonzero(best_odds >= odds))
        useful = int(np.count_nonzero(best_odds >= odds * _FREE_LANE_ODDS))
        counts.add(min(useful, needed + -needed % chunk_lanes(needed)))
    sets = [
        LabelSet(
            kept=np.isin(np.arange(len(ranked)), ranked[:count]),
            lift=math.exp(reach * best_probability[ranked[count]]),
        )
        for count in sorted(counts - {len(ranked)})
    ]
    return [*sets, LabelSet.everything(len(ranked))]
