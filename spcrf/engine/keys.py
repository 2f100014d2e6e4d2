"""A hash table that numbers 64-bit keys from 1, in the order in which they first come.

Its entries are single integers: a key's high bits choose the bucket, and the entry holds its other
bits followed by its number. A bucket is one cache line, searched with one vector comparison. It
nearly always ends the search, which then has no branch to mispredict.
"""

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import inline, kernel
from spcrf._shared.typing import Integers
from spcrf.engine.memory import streamed

_BUCKET = 8
_LOOKAHEAD = 24


class KeyTable:
    """`keys[:count]` has the key of each number, and `slots` leads back to the numbers."""

    def __init__(self, expected: int) -> None:
        self._allocate(expected)
        self.count = 1

    def _allocate(self, expected: int) -> None:
        self.slots = streamed((_BUCKET << (expected * 3 // 2 // _BUCKET).bit_length(),), np.int64)
        self.slots.fill(0)
        self.keys = streamed((len(self.slots) * 3 // 4,), np.int64)
        self.keys[0] = 0

    def reserve(self, expected: int) -> None:
        """Make room for so many numbers in all."""
        if expected > len(self.keys):
            known = self.keys[1 : self.count]
            self._allocate(expected)
            _enter(self.slots, self.keys, 1, known, streamed(known.shape, np.int32))

    def merge(self, other: "KeyTable") -> Integers:
        """Enter another table's keys. Return the number here of each of its numbers."""
        self.reserve(self.count + other.count)
        numbers, keys = np.zeros(other.count, np.int32), other.keys[1 : other.count]
        self.count = _enter(self.slots, self.keys, self.count, keys, numbers[1:])
        return numbers


@inline
def entry(slots: Integers, key: int, number: int) -> int:
    return key * len(slots) + number


@inline
def numbers_in(slots: Integers, entries: v.Vec, keys: v.Vec) -> v.Vec:
    """Return the number in each entry if it has the key's low bits, or else 0."""
    numbers = entries - (keys << v.first_bit(len(slots)))
    return v.convert(v.select((numbers & -len(slots)) == 0, numbers, 0), np.int32)


@inline
def _bucket(slots: Integers, key: int) -> int:
    return (key >> (64 - v.first_bit(len(slots)))) & (len(slots) - _BUCKET)


@inline
def _find(slots: Integers, key: int) -> tuple[np.uintp, int]:
    """Return the slot where a key is or belongs, and its number, or 0."""
    bucket, number_mask = _bucket(slots, key), len(slots) - 1
    while True:
        entries = v.load(slots, bucket, _BUCKET)
        candidates = v.bits(((entries & ~number_mask) == key * len(slots)) | (entries == 0))
        if candidates:
            slot = np.uintp(bucket + v.first_bit(candidates))
            return slot, slots[slot] & number_mask
        bucket = (bucket + _BUCKET) & number_mask


@inline
def _later(keys: Integers, index: int) -> int:
    return keys[np.uintp(min(index + _LOOKAHEAD, len(keys) - 1))]


@inline
def enter(slots: Integers, keys: Integers, count: int, wanted: Integers, numbers: Integers) -> int:
    """Write the numbers of the wanted keys, entering those that are new. Return the new count."""
    for key in wanted[:_LOOKAHEAD]:
        v.prefetch(slots, _bucket(slots, key))
    for index in range(len(wanted)):
        v.prefetch(slots, _bucket(slots, _later(wanted, index)))
        key = wanted[index]
        slot, number = _find(slots, key)
        if not number:
            number, count = count, count + 1
            slots[slot], keys[np.uintp(number)] = entry(slots, key, number), key
        numbers[index] = number
    return count


@kernel
def _enter(slots: Integers, keys: Integers, count: int, wanted: Integers, numbers: Integers) -> int:
    return enter(slots, keys, count, wanted, numbers)


@inline
def find_shifted(slots: Integers, keys: Integers, shift: int, numbers: Integers) -> None:
    """Write the number of each key plus `shift`, or 0."""
    for index in range(len(keys)):
        v.prefetch(slots, _bucket(slots, _later(keys, index) + shift))
        numbers[index] = _find(slots, keys[index] + shift)[1]
