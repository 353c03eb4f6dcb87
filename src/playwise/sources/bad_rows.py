"""The fate of one sheet's bad rows: the first stops the run with its line, or all are counted."""

from collections import Counter
from collections.abc import Callable

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.sources.diagnostics import current_diagnostics
from playwise.sources.io.sheet import Sheet

_EXAMPLES = 3


class BadRows:
    def __init__(self, sheet: Sheet, positions: pl.Series | None, *, skip: bool) -> None:
        """`positions` holds each row's index in the sheet, if some of the sheet's rows were left out."""
        self._sheet = sheet
        self._positions = positions
        self._skip = skip
        self._bad: pl.Series | None = None
        self._first: tuple[int, str, str] | None = None
        self.counts: Counter[str] = Counter()

    def place(self, index: int) -> str:
        position = index if self._positions is None else self._positions[index]
        return f"{self._sheet.name}, row {self._sheet.line(position)}"

    def mark(self, bad: pl.Series, reason: str, explain: Callable[[int], tuple[str, str]]) -> None:
        """Note bad rows. `explain` gives the cause and the remedy for the row with an index."""
        bad = bad.fill_null(False)
        if self._bad is not None:
            bad &= ~self._bad
        if not bad.any():
            return
        self.counts[reason] += int(bad.sum())
        self._bad = bad if self._bad is None else bad | self._bad
        index = bad.arg_true()[0]
        if self._first is None or index < self._first[0]:
            self._first = (index, *explain(index))
        if diagnostics := current_diagnostics():
            self._give_examples(diagnostics.examples[reason], bad, explain)

    def _give_examples(
        self, examples: dict[str, tuple[str, str]], bad: pl.Series, explain: Callable[[int], tuple[str, str]]
    ) -> None:
        for index in bad.arg_true().head(1000):
            if len(examples) == _EXAMPLES:
                break
            cause, remedy = explain(index)
            if cause not in examples:
                examples[cause] = (self.place(index), remedy)

    def settle(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The good rows of `frame`, if the bad ones may be skipped."""
        if self._bad is None or self._first is None:
            return frame
        if self._skip:
            return frame.filter(~self._bad)
        index, cause, remedy = self._first
        total = self.counts.total()
        more = f" It is the first of {total:,} bad rows." if total > 1 else ""
        raise PlaywiseError(f"{self.place(index)}: {cause}.{more}", f"{remedy}, or pass --skip-bad-rows.")


def shown(cell: object) -> str:
    """A cell for a message: quoted, short, and safe for a terminal."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(cell)[:200]).strip()
    return f'"{text[:57]}..."' if len(text) > 60 else f'"{text}"'
