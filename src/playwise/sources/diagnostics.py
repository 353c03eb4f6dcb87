"""What the reader learns on its way and no table keeps, for whoever asks to see it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from playwise.core.errors import PlaywiseError


class OpenQuestion(PlaywiseError):
    """A file has two readings. The setting or field `key` settles it, and `answer` is one of the two."""

    def __init__(self, cause: str, remedy: str, key: str = "", answer: str = "") -> None:
        super().__init__(cause, remedy)
        self.key, self.answer = key, answer


@dataclass(slots=True)
class Diagnostics:
    formats: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By file: its encoding, its separator and the like."""
    examples: defaultdict[str, dict[str, tuple[str, str]]] = field(default_factory=lambda: defaultdict(dict))
    """By the reason for which rows are bad: a few causes, each with its place and remedy."""
    mapping: dict[str, str] = field(default_factory=dict)
    """Field to column in the main table, as far as reading got."""
    skipped: Counter[str] = field(default_factory=Counter)
    _main: str | None = None

    def record_mapping(self, table: str, mapping: dict[str, str]) -> None:
        """The main table is the one that is read first, before those beside it."""
        self._main = self._main or table
        if table == self._main:
            self.mapping = mapping


_current = ContextVar[Diagnostics | None]("witness", default=None)


@contextmanager
def collecting_diagnostics() -> Iterator[Diagnostics]:
    token = _current.set(diagnostics := Diagnostics())
    try:
        yield diagnostics
    finally:
        _current.reset(token)


def current_diagnostics() -> Diagnostics | None:
    return _current.get()


def record_format(file: str, **facts: str) -> None:
    if diagnostics := current_diagnostics():
        diagnostics.formats[file].update(facts)
