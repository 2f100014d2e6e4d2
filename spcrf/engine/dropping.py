"""Leaving out the labels that cannot win. A photograph uses few of a network's classes.

Dropped labels get no messages but keep their share of each pixel's probability, pooled as "the
rest". A label that is second everywhere can still win once the noise in first place is smoothed
away, and negative weights can sink all the others. So each choice of labels is checked against the
rest that it leaves, and a larger one is tried if it fails.
"""

import math
from dataclasses import dataclass

import numpy as np

from spcrf._shared.typing import Bools, Floats
from spcrf.engine.chunks import fitting_lanes

# Each attempt drops the labels whose messages could not raise a logit by more than this. Below
# 1 / e, a label's feedback on itself cannot even triple its probability.
_MESSAGE_LIMITS = (3.3, 1 / math.e, 0.01)
_MAX_ODDS = 0.5

# A choice fails if the rest could have reached this probability in more than a share of the pixels,
_CONTENDER, _MAX_CONTENDED = 0.3, 5e-5
# or could have gained this much on average.
_MAX_MEAN_GAIN = 5e-3


@dataclass(frozen=True)
class LabelSet:
    """A mask of the labels kept, and the most that messages could multiply the others' odds."""

    kept: Bools
    lift: float

    @classmethod
    def everything(cls, classes: int) -> "LabelSet":
        return cls(np.ones(classes, bool), lift=1.0)

    @property
    def drops_some(self) -> bool:
        return not self.kept.all()

    def suffices(self, rest: Floats) -> bool:
        """Tell whether the rest, after an update, would have stayed out of contention."""
        if not self.drops_some:
            return True
        contended = np.count_nonzero(rest > _CONTENDER / self.lift) / rest.size
        return bool(contended <= _MAX_CONTENDED and rest.mean() * (self.lift - 1) <= _MAX_MEAN_GAIN)


def label_sets(best_odds: Floats, reach: float, slack: float) -> list[LabelSet]:
    """List ever larger sets of labels to try, ending with all of them.

    `best_odds` is each label's best showing against a pixel's top label, and `reach` the message
    that a label would get if it were certain everywhere. A `slack` below 1 keeps more.
    """
    descending = np.sort(best_odds)[::-1]
    counts = set()
    for limit in _MESSAGE_LIMITS:
        odds = math.sqrt(slack) * limit / max(reach - limit, limit / _MAX_ODDS)
        needed = int(np.count_nonzero(best_odds >= odds))
        counts.add(needed + -needed % fitting_lanes(needed))  # Spare lanes cost nothing.
    sets = []
    for count in sorted(count for count in counts if count < len(best_odds)):
        strongest_dropped = float(descending[count])
        lift = math.exp(reach * strongest_dropped / (1 + strongest_dropped))
        sets.append(LabelSet(best_odds > strongest_dropped, lift))
    return [*sets, LabelSet.everything(len(best_odds))]
