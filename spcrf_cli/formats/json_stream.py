"""Reading a JSON file of any size, one value at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

_READ = 2**20  # characters
_TOKEN = 64  # A value or an error this near the end of the text may be due to the cut.
_SPACE = re.compile(r"\s*")


class JsonStream:
    """A place in a file. It takes all that Python's `json` writes, NaN and huge integers too."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0
        self._decoder = json.JSONDecoder()

    def peek(self) -> str:
        """Return the first character of what comes next, or nothing at the end of the file."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self) -> Any:
        """Return the next value whole."""
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.pos + _TOKEN > len(self._text) or "Unterminated" in error.msg
                if not (is_cut and self._read_more()):
                    raise self._error(error.msg, error.pos) from None
            else:
                if end + _TOKEN <= len(self._text) or not self._read_more():
                    self._at = end
                    return value

    def items(self) -> Iterator[Any]:
        """Yield the values of the list that comes next."""
        return (self.value() for _ in self._members("[", "]"))

    def keys(self) -> Iterator[str]:
        """Yield the keys of the object that comes next. The caller reads each one's value."""
        for _ in self._members("{", "}"):
            key = self.value()
            self._take(":")
            yield key

    def finish(self) -> None:
        if self.peek():
            raise self._error("More follows its end", self._at)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._take(",")
                yield
        self._take(closing)

    def _take(self, character: str) -> None:
        if self.peek() != character:
            raise self._error(f"Expecting '{character}'", self._at)
        self._at += 1

    def _read_more(self) -> bool:
        """Double what is left of the text, so that a long value is not parsed again too often."""
        if more := self._file.read(max(_READ, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _error(self, cause: str, at: int) -> ValueError:
        return ValueError(f"{cause} after {self._text[max(at - 30, 0) : at]!r}")
