"""The fate of a batch's bad events: the first stops the run with its file and line, or all are counted."""

from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import TypeAlias

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.sources.diagnostics import Diagnostics

_EXAMPLES = 3

Explain: TypeAlias = Callable[[int], tuple[str, str]]
"""Gives the cause and the remedy for the event with an index."""


class Faults:
    def __init__(self, place: Callable[[int], str]) -> None:
        self._place = place
        self._found: dict[int, tuple[str, Explain]] = {}

    def add(self, index: int, reason: str, explain: Explain) -> None:
        self._found.setdefault(index, (reason, explain))

    def mark(self, events: pl.DataFrame, bad: pl.Expr, reason: str, explain: Explain) -> None:
        """`events` has each one's index in the batch as `index`."""
        for index in events.select(pl.col("index").filter(bad)).to_series():
            self.add(index, reason, explain)

    def counts(self) -> Counter[str]:
        return Counter(reason for reason, _ in self._found.values())

    def first(self) -> PlaywiseError | None:
        if not self._found:
            return None
        cause, remedy = self._found[index := min(self._found)][1](index)
        return PlaywiseError(f"{self._place(index)}: {cause}.", f"{remedy}, or pass --skip-bad-rows.")

    def give_examples(self, diagnostics: Diagnostics) -> None:
        for index, (reason, explain) in islice(self._found.items(), 1000):
            if len(examples := diagnostics.examples[reason]) < _EXAMPLES:
                cause, remedy = explain(index)
                if cause not in examples:
                    examples[cause] = (self._place(index), remedy)

    def spared(self, events: pl.DataFrame) -> pl.DataFrame:
        return events.filter(~pl.col("index").is_in(list(self._found))) if self._found else events
