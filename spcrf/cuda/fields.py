"""The state of mean field, and one update of it: in one kernel if it can be, or else by filters.

A field has (K, pixels) logits for the kept labels, and (pixels,) for the rest, which gets no
messages. After an update, `rest` is the probability of that; after the last, `q` is the labels'.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from spcrf.cuda.device import block, launch, padded
from spcrf.cuda.filtering import plus_slice, rows_of_program
from spcrf.cuda.lattice import Lattice
from spcrf.cuda.limits import MOST_FUSED_PIXELS, MOST_LANES, lanes_for
from spcrf.cuda.vertices import nearest_integer
from spcrf.engine.lattice import Normalization

_LEVELS = tl.constexpr(4096.0)  # The fused update sends probabilities in so many steps,
_SUM_UNIT = tl.constexpr(2.0**20)  # and this stands for 1 in its vertices' int32 sums.


class Term(NamedTuple):
    """A filter and its weight: a number, or an (L, L) matrix whose row is the receiving label."""

    lattice: Lattice
    weight: float | Tensor
    normalization: Normalization

    def messages(self, q: Tensor) -> Tensor:
        filtered = self.lattice.filter(q, self.normalization)
        return self.weight @ filtered if isinstance(self.weight, Tensor) else self.weight * filtered


class PlainField:
    """Any terms, and any number of labels."""

    def __init__(self, logits: Tensor, rest_logits: Tensor, terms: Sequence[Term]) -> None:
        self._logits, self._terms = torch.cat([logits, rest_logits[None]]), terms
        self._normalize(self._logits)

    def update(self, is_last: bool) -> None:
        total = self._logits.clone()
        for term in self._terms:
            total[:-1] += term.messages(self.q)
        self._normalize(total)

    def _normalize(self, logits: Tensor) -> None:
        marginals = logits.softmax(0)
        self.q, self.rest = marginals[:-1], marginals[-1]


class FusedField:
    """Symmetric terms with plain weights, and labels that fit the lanes of one vertex.

    The vertices' sums are never cleared. A pixel adds only its change, so a settled one is free.
    """

    def __init__(self, logits: Tensor, rest_logits: Tensor, terms: Sequence[Term]) -> None:
        (labels, pixels), self._terms = logits.shape, terms
        room, self._lanes = padded(pixels), lanes_for(max(labels, 2))
        self._logits = logits.new_full((room, self._lanes), -math.inf)
        self._rest_logits, self._rest = logits.new_zeros(room), logits.new_empty(room)
        self._logits[:pixels, :labels], self._rest_logits[:pixels] = logits.T, rest_logits
        # The last update writes the probabilities over the logits.
        self.q, self.rest = self._logits[:pixels, :labels].T, self._rest[:pixels]

        self._sent = torch.zeros_like(self._logits, dtype=torch.int16)
        self._corners = tuple(term.lattice.corners for term in terms)
        self._weights = tuple(term.lattice.symmetric_weights() for term in terms)
        silence = tuple(logits.new_zeros(term.lattice.size, self._lanes) for term in terms)
        self._sums = tuple(torch.zeros_like(each, dtype=torch.int32) for each in silence)
        self._receive(silence, is_last=False)

    @staticmethod
    def takes(logits: Tensor, terms: Sequence[Term]) -> bool:
        is_symmetric = all(term.normalization == Normalization.SYMMETRIC for term in terms)
        has_matrix = any(isinstance(term.weight, Tensor) for term in terms)
        fits = len(logits) <= MOST_LANES and logits.shape[1] <= MOST_FUSED_PIXELS
        return bool(terms) and is_symmetric and not has_matrix and fits

    def update(self, is_last: bool) -> None:
        messages = tuple(
            term.lattice.blurred(sums, float(term.weight) / _SUM_UNIT.value)
            for term, sums in zip(self._terms, self._sums, strict=True)
        )
        self._receive(messages, is_last)

    def _receive(self, messages: tuple[Tensor, ...], is_last: bool) -> None:
        planes = self._logits, self._rest_logits, self._rest, self._sent
        terms = self._corners, self._weights, messages, self._sums
        shapes = tuple(map(len, self._corners)), self._lanes, block(self._lanes)
        grid = (len(self._rest) // block(self._lanes),)
        launch(_update, grid, *planes, *terms, int(is_last), *shapes)


@triton.jit(do_not_specialize=["is_last"])
def _update(
    logits: tl.tensor,
    rest_logits: tl.tensor,
    rest: tl.tensor,
    sent: tl.tensor,
    corners: tl.tuple,
    weights: tl.tuple,
    messages: tl.tuple,
    sums: tl.tuple,
    is_last: tl.tensor,
    CORNERS: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Slice each term's `messages`, take the softmax, and splat how it differs from `sent`."""
    pixel, _ = rows_of_program(BLOCK)
    place = pixel * LANES + tl.arange(0, LANES)[None, :]
    total, rest_logit = tl.load(logits + place), tl.load(rest_logits + pixel)
    for n in tl.static_range(len(corners)):
        total = plus_slice(total, messages[n], corners[n], weights[n], CORNERS[n], LANES, BLOCK)
    top = tl.maximum(tl.max(total, 1, keep_dims=True), rest_logit)
    odds, rest_odds = tl.exp(total - top), tl.exp(rest_logit - top)
    scale = 1.0 / (tl.sum(odds, 1, keep_dims=True) + rest_odds)
    tl.store(rest + pixel, rest_odds * scale)

    if is_last != 0:
        tl.store(logits + place, odds * scale)
    else:
        level = nearest_integer(odds * (scale * _LEVELS))
        change = level - tl.load(sent + place)
        tl.store(sent + place, level, change != 0)
        for n in tl.static_range(len(corners)):
            _splat_change(change, sums[n], corners[n], weights[n], CORNERS[n], LANES, BLOCK)


@triton.jit
def _splat_change(
    change: tl.tensor,
    sums: tl.tensor,
    corners: tl.tensor,
    weights: tl.tensor,
    CORNERS: tl.constexpr,
    LANES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    pixel, room = rows_of_program(BLOCK)
    amount = change.to(tl.float32) * (_SUM_UNIT / _LEVELS)
    for corner in tl.static_range(CORNERS):
        vertex = tl.load(corners + corner * room + pixel)
        share = nearest_integer(amount * tl.load(weights + corner * room + pixel))
        address = sums + vertex * LANES + tl.arange(0, LANES)[None, :]
        tl.atomic_add(address, share, share != 0, sem="relaxed")
