"""Remembering the work that weights do not change, for scores that are solved many times."""

from collections.abc import Sequence

from spcrf._compile import vectors as v
from spcrf._compile.jit import kernel
from spcrf._shared.typing import Bools
from spcrf.engine.field import Field
from spcrf.engine.filtering import FilterBank
from spcrf.engine.lattice import Lattice, Normalization
from spcrf.engine.layout import BLOCK, Chunks, Plane
from spcrf.engine.memory import aligned
from spcrf.engine.terms import Term
from spcrf.engine.unary import Unary

_MOST_LABELS = 8  # With more, the copies would take much memory.


class Memo:
    """For one unary and each set of labels: the logits, and the first messages of the last terms.

    The first update starts from the scores alone, so its messages are proportional to the weights.
    """

    def __init__(self) -> None:
        self._logits: dict[bytes, tuple[Chunks, Plane]] = {}
        self._messages: dict[bytes, dict[tuple[Lattice, Normalization], Chunks]] = {}

    @staticmethod
    def serves(kept: Bools, terms: Sequence[Term]) -> bool:
        has_matrix = any(term.has_matrix for term in terms)
        return bool(terms) and not has_matrix and int(kept.sum()) <= _MOST_LABELS

    def logits(self, unary: Unary, kept: Bools) -> tuple[Chunks, Plane]:
        """Return what `Unary.logits` does."""
        key = kept.tobytes()
        logits, rest = self._logits[key] = self._logits.get(key) or unary.logits(kept)
        copy = aligned(logits.shape)
        copy[:] = logits
        return copy, rest.copy()

    def first_update(self, kept: Bools, terms: Sequence[Term], field: Field) -> None:
        """Do what `Field.update` does to a new field."""
        known, messages = self._messages.get(kept.tobytes(), {}), {}
        for term in terms:
            key = term.lattice, term.normalization
            if key not in known:
                known[key] = aligned(field.q.shape)
                unit = term.lattice.route(term.normalization)
                FilterBank([unit], field.bank.lanes).filter(field.q, known[key])
            messages[key] = known[key]
        self._messages[kept.tobytes()] = messages

        total = field.logits
        for term in terms:
            message = messages[term.lattice, term.normalization]
            _add_scaled(total, message, float(term.weight), field.q)
            total = field.q
        field.normalize(field.q)


@kernel
def _add_scaled(base: Chunks, messages: Chunks, weight: float, out: Chunks) -> None:
    for at in range(0, out.size, BLOCK):
        scaled = v.load(messages, at, BLOCK) * weight
        v.store(out, at, v.load(base, at, BLOCK) + scaled)
