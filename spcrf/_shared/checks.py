"""Checks on the numbers and names that a caller gives."""

import difflib
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any, TypeVar

from spcrf._shared.errors import InputError

Number = TypeVar("Number", int, float)


def as_number(
    value: Any, name: str, kind: type[Number], low: float, high: float = math.inf
) -> Number:
    """Return a finite number from `low` to `high` as `kind`, or refuse it. 5.0 is whole."""
    is_number = type(value) is kind or (isinstance(value, Real) and not isinstance(value, bool))
    in_range = is_number and low <= value <= high and abs(value) != math.inf
    if not in_range or (kind is int and value != int(value)):
        noun = "a whole number" if kind is int else "a number"
        limits = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(
            f"{name} must be {noun} {limits}, not {value if is_number else repr(value)}"
        )
    return kind(value)


def check_name(kind: str, name: object, known: Iterable[str]) -> None:
    """Refuse a name that is not known, and suggest the one that was meant."""
    known = list(known)
    if name not in known:
        close = difflib.get_close_matches(str(name).lower(), known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        raise InputError(f"unknown {kind} {name!r}; {hint}")
