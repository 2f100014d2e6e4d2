"""Settling, once for a batch, what one item alone leaves open."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from spcrf._shared.errors import OpenQuestion
from spcrf.scores.options import Decision
from spcrf.scores.reading import Scores

Item = TypeVar("Item")
Result = TypeVar("Result")

WITNESSES, MOST_CANDIDATES = 4, 32  # a batch's decision rests on this many items, out of so many


def witnesses(read: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield what evenly spread items show, past those that cannot be read.

    If each raises an `OpenQuestion`, the call lacks an option, and the first is raised.
    """
    candidates = items[:: math.ceil(len(items) / MOST_CANDIDATES) or 1]
    questions = []
    for item in candidates:
        try:
            yield read(item)
        except OpenQuestion as question:
            questions.append(question)
        except Exception:
            continue  # the batch reports it
    if 0 < len(questions) == len(candidates):
        raise questions[0]


def decide(read: Callable[[Item], Scores], items: Sequence[Item]) -> Decision:
    """Return what the scores of a few clear items agree on."""
    kinds, axes, has_maps = set(), set(), False
    for scores in islice(witnesses(read, items), WITNESSES):
        kinds.add(scores.kind)
        axes.update([scores.class_axis] if scores.class_axis else [])
        has_maps |= scores.kind != "labels" and not scores.from_network
    if "logits" in kinds and not axes:
        kinds = {"logits"}
    layout = f", classes {' or '.join(sorted(axes))}" if axes else ""
    summary = " or ".join(sorted(kinds)) + layout
    kind, axis = (min(found) if len(found) == 1 else None for found in (kinds, axes))
    return Decision(kind, axis, "activation maps (see `background=`)" if has_maps else summary)
