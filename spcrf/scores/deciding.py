"""Settling, once for a batch, what one item alone leaves open."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from spcrf._shared.errors import InputError, OpenQuestion
from spcrf._shared.typing import Bytes
from spcrf.scores import placement
from spcrf.scores.options import FITS, Decision
from spcrf.scores.settled import Scores

Item = TypeVar("Item")
Result = TypeVar("Result")

WITNESSES, MOST_CANDIDATES = 4, 32  # a batch's decision rests on this many items, out of so many
_VOTERS, _PLACING_WITNESSES = 8, 16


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


def decide(
    read: Callable[[Item, Decision], Scores],
    items: Sequence[Item],
    guide: Callable[[Item, Decision], Bytes] | None = None,
) -> Decision:
    """Return what most of a few clear items show. `read` leaves their placements open.

    `guide` returns an item's (H, W, B) colours, and is called only if its edges are needed.
    """
    if not items:
        return Decision()
    asked: list[OpenQuestion] = []

    def look(item: Item) -> tuple[Decision, bool]:
        try:
            scores = read(item, Decision())
        except OpenQuestion as question:
            asked.append(question)
            raise
        return scores.shows, bool(scores.placements and scores.placements.is_open)

    seen = list(islice(witnesses(look, _spread(items)), _VOTERS))
    shown = [shows for shows, _ in seen]
    # A few files that pass by chance, such as empty frames, do not answer for the others.
    if sum(shows.kind is not None for shows in shown) < len(asked) > len(shown):
        raise asked[0]
    channels = _most(shows.channels for shows in shown)
    alike = [shows for shows in shown if shows.channels in (channels, None)]
    fields = ("kind", "class_axis", "scale", "is_independent")
    decision = Decision(
        channels=channels,
        is_multiclass=any(shows.is_multiclass for shows in shown),
        **{name: _most(getattr(shows, name) for shows in alike) for name in fields},
    )
    if guide and any(is_open for _, is_open in seen):
        decision = _with_placement(decision, read, _spread(items), guide)
    summary = " or ".join(sorted({shows.summary or shows.kind or "" for shows in shown}))
    summary += f", classes {decision.class_axis}" if decision.class_axis else ""
    if decision.placement and decision.placement.split()[0] in FITS:
        summary += f', with `fit="{decision.placement.split()[0]}"`'
    return decision._replace(summary=summary)


def _with_placement(
    decision: Decision,
    read: Callable[[Item, Decision], Scores],
    items: Sequence[Item],
    guide: Callable[[Item, Decision], Bytes],
) -> Decision:
    testimonies, looked_at = [], 0
    for item in items[:MOST_CANDIDATES]:
        with suppress(InputError):  # the batch reports it
            scores, looked_at = read(item, decision), looked_at + 1
            if scores.placements and scores.placements.is_open:
                image = guide(item, decision)
                if testimony := placement.weigh(scores.placements, scores.lenient(), image):
                    testimonies.append(testimony)
        if len(testimonies) == _PLACING_WITNESSES:
            break
    near = [each for each in testimonies if not each.placements.is_far]
    # An odd file of another aspect may be another image's, and must make its own case.
    is_any_aspect = len(testimonies) - len(near) > len(near) / 2
    if not (testimonies := testimonies if is_any_aspect else near):
        return decision
    name = placement.choose(testimonies)
    if name == placement.UNDECIDED and 2 * len(testimonies) > looked_at:
        raise testimonies[0].placements.question()
    return decision._replace(placement=name, is_any_aspect=is_any_aspect)


def _spread(items: Sequence[Item]) -> list[Item]:
    """Pick candidates evenly, in an order whose first few already span the batch."""
    picked = items[:: math.ceil(len(items) / MOST_CANDIDATES) or 1]
    step = math.ceil(len(picked) / _VOTERS)
    return [item for start in range(step) for item in picked[start::step]]


def _most(votes: Iterable[Any]) -> Any:
    """Return the commonest vote that is not None, and of equals the first."""
    counts = Counter(vote for vote in votes if vote is not None)
    return max(counts, key=counts.__getitem__, default=None)
