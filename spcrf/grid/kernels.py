"""The sweeps of mean field and belief propagation.

Both update nodes in place, and pass over a node until its inputs have drifted by more than the
tolerance, so late sweeps touch only the few regions that are still undecided.

Every kernel also runs on the complex numbers of `spcrf.grid.complex_step`. Fields, means and drift
are (N,), couplings and edge odds (E,), and messages (2E,).
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Doubles, Integers
from spcrf.grid.complex_step import STEP

Numbers: TypeAlias = NDArray[np.inexact]
Links: TypeAlias = tuple[Integers, Integers, Integers, Integers]  # `Graph.links`
Limits: TypeAlias = tuple[int, float]  # The most sweeps, and the tolerance.
State: TypeAlias = tuple[Numbers, Numbers, Numbers]  # Fields, couplings or odds, means or messages.

# Messages are odds, which need no logarithm to combine. These bounds keep their products finite.
MAX_COUPLING = 50.0
MAX_ODDS = 1e50
MAX_LOG_ODDS = 345.0


@inline
def _magnitude(change: complex) -> float:
    """Count the derivative's change too: it can outlast the value's."""
    return abs(change.real) + abs(change.imag) / STEP


@inline
def _tanh(field: complex) -> complex:
    """First order is exact for so small an imaginary part, and the complex tanh overflows."""
    mean = np.tanh(field.real)
    return mean + (1.0 - mean * mean) * (field - field.real)


@kernel
def mean_field_sweeps(links: Links, state: State, drift: Doubles, limits: Limits) -> int:
    """Update ``means`` until they settle, and return the number of sweeps that changed any."""
    (order, starts, incident, ends), (max_sweeps, tolerance) = links, limits
    fields, couplings, means = state
    for sweep in range(max_sweeps):
        settled = True
        for node in order:
            if drift[node] <= tolerance:
                continue
            settled = False
            drift[node] = 0.0
            field = fields[node]
            for slot in range(starts[node], starts[node + 1]):
                end = incident[slot]
                field += couplings[end >> 1] * means[ends[end ^ 1]]
            mean = _tanh(field)
            change = _magnitude(mean - means[node])
            means[node] = mean
            for slot in range(starts[node], starts[node + 1]):
                drift[ends[incident[slot] ^ 1]] += change
        if settled:
            return sweep
    return max_sweeps


@inline
def _gather(
    field: complex, messages: Numbers, incident: Integers, first: int, last: int
) -> tuple[complex, complex]:
    """Return a node's odds as ``exp(log_odds) * odds``, which cannot overflow at any degree."""
    log_odds, odds = 2.0 * field, 1.0
    for slot in range(first, last):
        odds *= messages[incident[slot]]
        if not 1.0 / MAX_ODDS < odds.real < MAX_ODDS:
            log_odds += np.log(odds)
            odds = 1.0
    return log_odds, odds


@inline
def _bounded_exp(log_odds: complex) -> complex:
    """To first order in the imaginary part, as in `_tanh`."""
    if abs(log_odds.real) > MAX_LOG_ODDS:
        return np.exp(np.copysign(MAX_LOG_ODDS, log_odds.real))
    return np.exp(log_odds.real) * (1.0 + (log_odds - log_odds.real))


@kernel
def propagation_sweeps(
    links: Links, state: State, drift: Doubles, limits: Limits, damping: float
) -> int:
    """Update ``messages``, the odds that arrive at each edge end, and return the sweeps taken."""
    (order, starts, incident, ends), (max_sweeps, tolerance) = links, limits
    fields, edge_odds, messages = state
    for sweep in range(max_sweeps):
        settled = True
        for node in order:
            if drift[node] <= tolerance:
                continue
            settled = False
            drift[node] = 0.0
            first, last = starts[node], starts[node + 1]
            log_odds, odds = _gather(fields[node], messages, incident, first, last)
            odds *= _bounded_exp(log_odds)
            for slot in range(first, last):
                end = incident[slot]
                agreement, received, old = edge_odds[end >> 1], messages[end], messages[end ^ 1]
                sent = (odds * agreement + received) / (odds + agreement * received)
                change = _magnitude((sent - old) / (sent + old))
                if damping:
                    sent *= np.exp(damping * np.log(old / sent))
                    drift[node] += damping * change
                messages[end ^ 1] = sent
                drift[ends[end ^ 1]] += change
        if settled:
            return sweep
    return max_sweeps


@kernel
def propagation_beliefs(
    links: Links, state: State, positive: Numbers, negative: Numbers, correlations: Numbers
) -> float:
    """Fill in each node's two probabilities and each edge's correlation.

    Returns the Bethe log Z plus the sum of the couplings. This form of it is stationary in the
    messages, so its error is the square of theirs.
    """
    (_, starts, incident, ends), (fields, edge_odds, messages) = links, state
    log_z = 0.0
    for node in range(len(fields)):
        log_odds, odds = _gather(fields[node], messages, incident, starts[node], starts[node + 1])
        total = odds * _bounded_exp(log_odds)
        negative[node] = 1.0 / (1.0 + total)
        positive[node] = total * negative[node]
        log_z -= fields[node].real
        if total.real > 1.0:
            log_z += log_odds.real + np.log(odds.real / positive[node].real)
        else:
            log_z -= np.log(negative[node].real)
    for edge in range(len(edge_odds)):
        one, other = ends[2 * edge], ends[2 * edge + 1]
        one_positive = positive[one] / messages[2 * edge]
        other_positive = positive[other] / messages[2 * edge + 1]
        agree = edge_odds[edge] * (one_positive * other_positive + negative[one] * negative[other])
        differ = one_positive * negative[other] + negative[one] * other_positive
        correlations[edge] = (agree - differ) / (agree + differ)
        log_z += np.log((agree + differ).real)
    return log_z
