"""What an opened file is, whatever its format: a `DataSource`, whose batches are `Sheet`s of raw cells."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.sources.tables.fields import key

FAULT = "\0fault"
"""An optional column of a sheet: why a row could not be split into cells, or null."""
_BATCH_ROWS = 20_000

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Projection:
    """The columns that a reader wants, whatever their letter case. A dot leads into a nested record."""

    values: tuple[str, ...]
    nested: tuple[str, ...]
    """Columns of records or of JSON, which are left unparsed since most rows never need them."""


class DataSource(Protocol):
    """A file or a frame. A `Sheet` is one; the others read text in blocks, and never hold all of it."""

    @property
    def name(self) -> str: ...

    @property
    def schema(self) -> Sequence[str]:
        """The names of its columns, its nested records and their fields, such as `data.user_id`."""

    def batches(self, wanted: Projection) -> Iterator["Sheet"]:
        """Its rows in order, with at least those of the wanted columns that it has."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Sheet:
    """Cells under their headers, before any cell has a meaning."""

    name: str
    cells: pl.LazyFrame
    """Text, or the format's own types. A nested record is followed by a column for each of its fields."""
    line: Callable[[int], int] = lambda index: index + 1
    """The number that a person sees beside the row with this index."""
    laid_out: bool = False
    """Whether empty rows, comments and repeated headers may lie between the rows."""
    separator: str | None = None
    """Set for delimited text, where a number may be spelled in any country's way."""
    reread: "Callable[[], Sheet] | None" = None
    """A slower and more forgiving reading, for when `cells` cannot be collected."""

    @property
    def schema(self) -> list[str]:
        return self.cells.collect_schema().names()

    @property
    def columns(self) -> list[str]:
        """The headers of the flat table."""
        return [
            name for name, kind in self.cells.collect_schema().items() if name != FAULT and kind != pl.Struct
        ]

    def batches(self, wanted: Projection) -> Iterator["Sheet"]:
        if self.laid_out:
            yield self  # Totals and footnotes can only be told with all the rows at hand.
            return
        keys, done = set(map(key, (*wanted.values, *wanted.nested))), 0
        cells = self.cells.select(name for name in self.schema if name == FAULT or key(name) in keys)
        for rows in cells.collect_batches(chunk_size=_BATCH_ROWS):
            yield replace(self, cells=rows.lazy(), line=partial(self._line_after, done))
            done += rows.height

    def place(self, index: int) -> str:
        return f"{self.name}, row {self.line(index)}"

    def read(self, collect: Callable[["Sheet"], T]) -> T:
        """`collect(self)`, or if Polars fails, the same on the forgiving reading."""
        try:
            return collect(self)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            if self.reread:
                return self.reread().read(collect)
            raise damaged_file(self.name, error) from error

    def _line_after(self, rows: int, index: int) -> int:
        return self.line(rows + index)


def distinct_headers(headers: Iterable[str]) -> list[str]:
    """Headers without stray spaces, numbered where they are blank or repeated."""
    seen: Counter[str] = Counter()
    names = []
    for position, header in enumerate(headers, 1):
        name = " ".join(header.split()) or f"unnamed {position}"
        if name == "*" or (name[0], name[-1]) == ("^", "$"):
            name = f"[{name}]"  # Polars would take these for patterns.
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        names.append(name)
    return names


def evaluated(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """`expression` over `pl.first()`, on all cores; a Series' own methods use one."""
    return cells.to_frame().lazy().select(expression).collect().to_series()


def empty_file(name: str) -> PlaywiseError:
    return PlaywiseError(f"{name} is empty.", "Give a file with a header and at least one row.")


def damaged_file(name: str, error: Exception) -> PlaywiseError:
    detail = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
    return PlaywiseError(f"{name} is damaged or cut short: {detail[:200]}.", "Export or copy it again.")
