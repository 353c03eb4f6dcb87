"""Bad rows, of tables and of exports alike: the first stops the run with its line, or all are counted."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import polars as pl

from playwise.core.notes import Note, emit
from playwise.sources.diagnostics import BadRow, current_diagnostics

_EXAMPLES = 3

Explain: TypeAlias = Callable[[int], tuple[str, str]] | tuple[str, str]
"""The cause and the remedy, or a function that gives them for the row with an index."""


class BadRows:
    """The bad ones among `height` rows. Each counts once, under the reason for which it is first marked."""

    def __init__(self, height: int, place: Callable[[int], str]) -> None:
        self.place = place
        """Gives the file and the line of the row with an index."""
        self.counts: Counter[str] = Counter()
        self.is_bad = pl.repeat(False, height, eager=True)
        self._firsts: dict[int, Explain] = {}

    def mark(self, bad: pl.Series, reason: str, explain: Explain) -> None:
        """`bad` has a boolean for each row, or the indices of the bad rows in rising order."""
        indices = bad.arg_true() if bad.dtype == pl.Boolean else bad
        indices = indices.filter(~self.is_bad.gather(indices))
        if indices.is_empty():
            return
        self.counts[reason] += len(indices)
        self.is_bad.scatter(indices, True)
        self._firsts[indices[0]] = explain
        if diagnostics := current_diagnostics():
            self._add_examples(diagnostics.examples[reason], indices, explain)

    def first(self) -> BadRow | None:
        if not self._firsts:
            return None
        index = min(self._firsts)
        return BadRow(self.place(index), *_explained(self._firsts[index], index))

    def good_rows(self, frame: pl.DataFrame, *, skip: bool) -> pl.DataFrame:
        """`frame` without the bad rows. Unless they may be skipped, the first is an error."""
        if not skip and (first := self.first()):
            raise first.error(self.counts.total(), of=frame.height)
        return frame.filter(~self.is_bad) if self.counts else frame

    def _add_examples(self, examples: list[BadRow], indices: pl.Series, explain: Explain) -> None:
        for index in indices.head(1000):
            if len(examples) == _EXAMPLES:
                break
            cause, remedy = _explained(explain, index)
            if all(cause != example.cause for example in examples):
                examples.append(BadRow(self.place(index), cause, remedy))


def _explained(explain: Explain, index: int) -> tuple[str, str]:
    return explain(index) if callable(explain) else explain


@dataclass(frozen=True, slots=True)
class SkippedRows(Note):
    counts: Mapping[str, int] = field(default_factory=dict, hash=False)
    """By reason."""
    kept: int | None = None
    """The table's other rows, where that is known."""


def note_skipped(rows: str, counts: Mapping[str, int], kept: int | None = None) -> None:
    """Tell the user of the rows that were left out, if any. `rows` is like "the catalog's rows"."""
    if total := sum(counts.values()):
        text = f"Skipped {total:,} of {rows} ({describe_counts(counts)})."
        emit(SkippedRows(text, counts=dict(counts), kept=kept))


def describe_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{reason}: {count:,}" for reason, count in counts.items())


def shown(cell: object) -> str:
    """A cell for a message: quoted, short, and safe for a terminal."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(cell)[:200]).strip()
    return f'"{text[:57]}..."' if len(text) > 60 else f'"{text}"'
