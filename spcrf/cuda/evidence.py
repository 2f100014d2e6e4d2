"""A plan's `Reweighing` of the scores on the device. `spcrf.engine.evidence` explains it."""

import math

import torch
from torch import Tensor

from spcrf._shared.typing import Bools
from spcrf.cuda.device import upload
from spcrf.cuda.lattice import Lattice
from spcrf.engine import evidence as rules
from spcrf.engine.lattice import Normalization
from spcrf.models.plans import Reweighing


def reweighed(
    logits: Tensor, rest: Tensor, candidates: Bools, nearby: Lattice, how: Reweighing
) -> tuple[Tensor, Tensor]:
    """Return new logits for the kept labels and for the rest. Only `candidates` stay in play."""
    boosted = logits * how.boost
    votes = torch.cat([boosted, rest[None] * how.boost]).softmax(0)
    votes.sub_(rules.CONFIDENT).clamp_min_(0).div_(1 - rules.CONFIDENT).square_()
    best = 1 / (logits.exp().sum(0) + rest.exp())
    votes[-1] = (1 - best / rules.DOUBTFUL).clamp_min_(0)  # The rest's row carries the doubt.
    shares = nearby.filter(votes, Normalization.SYMMETRIC)
    support, doubt = shares[:-1], shares[-1]

    boosted += how.support_weight * support / (support + rules.HALF_SUPPORT)
    undoubted = (rules.HALF_DOUBT / (doubt + rules.HALF_DOUBT)) ** 2
    weight = how.score_weight + undoubted * (rules.UNDOUBTED_WEIGHT - how.score_weight)
    boosted.sub_(boosted.amax(0)).mul_(weight)
    boosted.masked_fill_(upload(~candidates[:, None], logits.device), rules.RULED_OUT)
    return boosted, rest.masked_fill(rest > -math.inf, rules.RULED_OUT)
