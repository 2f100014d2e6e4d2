"""What the network learns from: its inputs for one class and the truth, in six planes of bytes."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from spcrf._shared.typing import Integers
from spcrf.judge.judging import Question

Example: TypeAlias = NDArray[np.int8]
"""(6, H, W): the picture less 128; the margin in eighths; the vote in 127ths; and the truth.

The truth is positive for the class, negative for others and 0 if unknown. Its size is a weight.
"""

SIDE, CROP = 256, 192
MARGIN_STEPS, VOTE_STEPS = 8, 127
_EDGE_WIDTH, _EDGE_WEIGHT = 13, 3
_COVERINGS = 2


def as_example(question: Question, truth: Integers) -> Example:
    """Pack a question with its (H, W) answers: 1 for the class, 0 for others, -1 if unknown."""
    is_class = truth == 1
    near_edge = maximum_filter(is_class, _EDGE_WIDTH) & maximum_filter(~is_class, _EDGE_WIDTH)
    weight = np.where(near_edge, _EDGE_WEIGHT, 1) * (truth >= 0)
    planes = [
        *np.rint(question.picture) - 128,
        np.floor(MARGIN_STEPS * question.margin).clip(-128, 127),
        np.rint(VOTE_STEPS * question.vote),
        np.where(is_class, weight, -weight),
    ]
    return np.stack(planes).astype(np.int8)


def pieces(example: Example, rng: Generator) -> Iterator[Example]:
    """Yield squares of `SIDE` around the edges that the scores draw, until they are covered."""
    padding = [(0, 0), *((0, max(SIDE - side, 0)) for side in example.shape[1:])]
    padded = np.concatenate([np.pad(example[:-1], padding, "edge"), np.pad(example[-1:], padding)])
    inside = example[3] >= 0
    edges = np.argwhere((inside[1:, 1:] != inside[:-1, :-1]) & (example[-1, 1:, 1:] != 0))
    coverings = np.zeros(len(edges), int)
    while len(open_edges := np.flatnonzero(coverings < _COVERINGS)):
        centre = edges[rng.choice(open_edges)]
        corner = np.clip(centre - SIDE // 2, 0, np.subtract(padded.shape[1:], SIDE))
        coverings += ((edges >= corner) & (edges < corner + SIDE)).all(axis=1)
        yield padded[:, corner[0] : corner[0] + SIDE, corner[1] : corner[1] + SIDE].copy()


def random_crop(examples: Sequence[Example], rng: Generator) -> Example:
    """Return a square of `CROP` from one of some pieces, perhaps turned, or with sides swapped."""
    row, column = rng.integers(SIDE - CROP + 1, size=2)
    example = examples[int(rng.integers(len(examples)))]
    crop = example[:, row : row + CROP, column : column + CROP]
    mirror, upend, transpose, swap = rng.random(4) < (0.5, 0.3, 0.3, 0.5)
    crop = crop[:, :: -1 if upend else 1, :: -1 if mirror else 1]
    crop = np.array(crop.swapaxes(1, 2) if transpose else crop, order="C")
    if swap:
        crop[3], crop[4:] = ~crop[3], -crop[4:]
    return crop
