"""Rules that hold whatever the CRF and the network say."""

import numpy as np

from spcrf._shared.arrays import edge_length
from spcrf._shared.typing import Bools, Integers
from spcrf.judge.ranking import Ranking
from spcrf.superpixels.components import components

SURE_LEAD = 3.0
"""A pixel is sure from this lead on, once the scores are as bold as is usual."""

_LEAST_SURVIVING = 1 / 3
# So many objects of a few pixels, for each pixel of the image, are a classifier's noise.
_SPECK_PIXELS, _SPECKS_OF_NOISE = 4, 0.003
_FAINT_LEAD = 1.0
_OWN_ERROR = 0.25  # In pixels. The network moves most perfect masks' edges by less than this.


def keep_objects(verdict: Ranking, given: Ranking, sure: Bools) -> None:
    """Put back each connected object of which the verdict takes most of the `sure` pixels."""
    lost = sure & (verdict.first != given.first)
    if not lost.any():
        return
    objects = components(given.first)
    sizes = _count(objects, sure)
    is_erased = np.bincount(objects[lost], minlength=len(sizes)) > (1 - _LEAST_SURVIVING) * sizes
    is_speck = (sizes > 0) & (sizes <= _SPECK_PIXELS)
    if is_speck.sum() > max(_SPECKS_OF_NOISE * objects.size, 20):
        is_erased &= ~is_speck
    if is_erased.any():
        verdict.paste(given, where=is_erased[objects])


def drop_islands(verdict: Ranking, given: Ranking, sure: Bools) -> None:
    """Undo each region that holds no given pixel, if it is faint or the scores were mostly `sure`.

    A hole at a highlight is one.
    """
    moved = verdict.first != given.first
    regions = components(verdict.first)
    kept = _count(regions, ~moved)
    is_faint, is_doubted = (
        np.bincount(regions[moved], weights, len(kept)) < 0
        for weights in (verdict.lead[moved] - _FAINT_LEAD, sure[moved] - 0.5)
    )
    if (is_island := (kept == 0) & (is_faint | ~is_doubted)).any():
        verdict.paste(given, where=is_island[regions])


def _count(objects: Integers, marked: Bools) -> Integers:
    """Count each object's marked pixels, by runs, which are far fewer."""
    ids, marks = objects.reshape(-1), marked.reshape(-1)
    ends = np.append(
        np.flatnonzero((ids[1:] != ids[:-1]) | (marks[1:] != marks[:-1])), ids.size - 1
    )
    return np.bincount(ids[ends], np.diff(ends, prepend=-1) * marks[ends]).astype(np.intp)


def finds_fault(verdict: Integers, given: Integers) -> bool:
    """Tell whether these labels move the given ones' edges by more than the network's own error."""
    return bool(np.count_nonzero(verdict != given) > _OWN_ERROR * edge_length(given))
