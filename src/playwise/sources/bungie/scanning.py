"""JSON of any length, one value at a time, through a window of fixed size."""

import json
import re
from typing import Any, TextIO

LARGEST_VALUE = 2**21
"""In characters. A report of twelve players, indented, has about 70,000."""

_DECODER = json.JSONDecoder()
_NEXT_OBJECT = re.compile(r"[\r\n]\ufeff?(?=\{)")


class Scanner:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self._ended = file, "", 0, False

    def skip(self, filler: re.Pattern[str]) -> str:
        """Pass over `filler`, and give the character after it; nothing at the end of the file."""
        while True:
            self._fill()
            if passed := filler.match(self._text, self._at):
                self._at = passed.end()
            if self._at < len(self._text) or self._ended:
                return self._text[self._at : self._at + 1]

    def step(self) -> None:
        self._at += 1

    def value(self) -> Any:
        """The next value. Raises ValueError if it is malformed, cut off or too large."""
        self._fill()
        try:
            value, self._at = _DECODER.raw_decode(self._text, self._at)
        except RecursionError:
            raise ValueError("nested too deeply") from None
        return value

    def recover(self) -> None:
        """After a bad value, go on at the next line that starts an object."""
        while not (found := _NEXT_OBJECT.search(self._text, self._at)) and not self._ended:
            self._at = len(self._text) - 2
            self._fill()
        self._at = found.end() if found else len(self._text)

    def _fill(self) -> None:
        if not self._ended and len(self._text) - self._at < LARGEST_VALUE:
            more = self._file.read(LARGEST_VALUE)
            self._text, self._at, self._ended = self._text[self._at :] + more, 0, len(more) < LARGEST_VALUE
