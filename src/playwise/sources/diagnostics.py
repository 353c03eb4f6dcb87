"""Facts that the readers learn beside the table itself: for the user's notes, and for `inspect`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from playwise.core.errors import PlaywiseError


class OpenQuestion(PlaywiseError):
    """A file has two readings. The setting or `--map` key `key` settles it; `answer` is one of the two."""

    def __init__(self, cause: str, remedy: str, key: str, answer: str) -> None:
        super().__init__(cause, remedy)
        self.key, self.answer = key, answer


@dataclass(frozen=True, slots=True)
class BadRow:
    place: str
    """The file and the line."""
    cause: str
    remedy: str

    def error(self, total: int = 1, of: int | None = None) -> PlaywiseError:
        """As the first of `total` bad rows, among `of` in all."""
        more = f" It is the first of {total:,} bad rows." if total > 1 else ""
        cause = f"{self.place}: {self.cause}.{more}"
        if of is not None and is_most(total, of - total):
            return PlaywiseError(cause, f"{self.remedy}. Most rows are bad, so skipping them would not do.")
        return PlaywiseError(cause, f"{self.remedy}, or pass --skip-bad-rows.")


def is_most(bad: int, good: int) -> bool:
    """Whether skipping the bad rows would lose most of a table. A handful of rows shows nothing."""
    return bad > max(good, 3)


@dataclass(slots=True)
class Diagnostics:
    """Filled as reading goes on, so that it is of use after an error too."""

    formats: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By file: its type, encoding, separator and the like."""
    examples: defaultdict[str, list[BadRow]] = field(default_factory=lambda: defaultdict(list))
    """By the reason for which rows are bad: a few with different causes."""
    mappings: dict[str, dict[str, str]] = field(default_factory=dict)
    """By table, in the order of reading: field to column."""

    @property
    def mapping(self) -> dict[str, str]:
        """That of the main table, which is read before those beside it."""
        return next(iter(self.mappings.values()), {})


_current = ContextVar[Diagnostics | None]("diagnostics", default=None)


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
    if diagnostics := _current.get():
        diagnostics.formats[file].update(facts)


def record_mapping(table: str, mapping: Mapping[str, str]) -> None:
    if diagnostics := _current.get():
        diagnostics.mappings[table] = dict(mapping)


def describe_mapping(mapping: Mapping[str, str]) -> str:
    return ", ".join(f'{name} is "{column}"' for name, column in mapping.items())
