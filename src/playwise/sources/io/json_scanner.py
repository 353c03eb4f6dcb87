"""JSON of any length, one value at a time, with the line of each. Tables, exports and reports all use it."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from playwise.core.errors import PlaywiseError
from playwise.sources.io import limits

_BETWEEN_VALUES = re.compile(r"(?:[\s,\ufeff\x1a]+|(?:#|//|```)[^\n]*\n)*")


class JsonScanner:
    """Moves through text that comes in pieces, with at least `window` characters ahead of it in memory."""

    def __init__(self, pieces: Iterable[str], decoder: json.JSONDecoder, window: int) -> None:
        self._pieces, self._decoder, self._window = iter(pieces), decoder, window
        self._text, self._at, self._value_start = "", 0, 0
        self._line, self._counted = 1, 0
        self.has_all = False
        """Whether the last piece has been read."""

    @property
    def line(self) -> int:
        self._line, self._counted = self.line_at(self._at), self._at
        return self._line

    def line_at(self, position: int) -> int:
        """Of a position further on, such as a `JSONDecodeError`'s."""
        return self._line + self._text.count("\n", self._counted, position)

    def skip(self, filler: re.Pattern[str]) -> str:
        """Pass over `filler`, and give the character after it; nothing at the end of the text."""
        while self.take(filler) and self._at == len(self._text) and not self.has_all:
            pass
        return self._text[self._at : self._at + 1]

    def take(self, pattern: re.Pattern[str]) -> bool:
        """Pass over `pattern` if it comes next."""
        self._fill()
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found is not None

    def step(self) -> None:
        self._at += 1

    def value(self) -> Any:
        """The next value. Raises ValueError or RecursionError if it is malformed, cut off or too large."""
        self._fill()
        self._value_start = self._at
        value, self._at = self._decoder.raw_decode(self._text, self._at)
        return value

    def value_text(self) -> str:
        """The value that was just read, as it is written."""
        return self._text[self._value_start : self._at]

    def seek(self, pattern: re.Pattern[str]) -> None:
        """Go on after the next match of a pattern that is three characters long at most."""
        while not (found := pattern.search(self._text, self._at)) and not self.has_all:
            self._at = max(len(self._text) - 2, self._at)
            self._fill()
        self._at = found.end() if found else len(self._text)

    def _fill(self) -> None:
        while not self.has_all and len(self._text) - self._at < self._window:
            self._line, piece = self.line, next(self._pieces, "")
            self._text, self.has_all = self._text[self._at :] + piece, not piece
            self._at = self._counted = 0


def json_values(
    name: str, scanner: JsonScanner, envelope: re.Pattern[str] | None = None
) -> Iterator[tuple[int, Any, bool]]:
    """The items of arrays, or values one after another: each one's line, itself, and whether it is an item.

    `envelope` matches the start of an object that only wraps the array.
    """
    scanner.skip(_BETWEEN_VALUES)
    closers = "}" if envelope and scanner.take(envelope) else ""
    while character := scanner.skip(_BETWEEN_VALUES):
        if character == "[" and "]" not in closers:
            closers = "]" + closers
            scanner.step()
        elif closers.startswith(character):
            closers = closers[1:]
            scanner.step()
        else:
            line = scanner.line
            yield line, _value(name, scanner, line), "]" in closers
    if closers:
        raise _invalid(name, scanner.line, "the array is not closed")


def _value(name: str, scanner: JsonScanner, line: int) -> Any:
    try:
        return scanner.value()
    except RecursionError:
        raise limits.too_deep(f"{name}, row {line}") from None
    except json.JSONDecodeError as error:
        reached_the_end = error.doc.find('"', error.pos + 1) < 0
        if reached_the_end and not scanner.has_all:
            raise limits.too_long(name, line, "event") from None
        raise _invalid(name, scanner.line_at(error.pos), error.msg) from None
    except ValueError:
        raise _invalid(name, line, "it has an endless number") from None


def _invalid(name: str, line: int, problem: str) -> PlaywiseError:
    return PlaywiseError(f"{name}, row {line}: not valid JSON ({problem}).", "Mend it, or export it again.")
