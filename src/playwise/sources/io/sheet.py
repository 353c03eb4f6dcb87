"""One file's cells under its headers, whatever its format, before any cell has a meaning."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import polars as pl

from playwise.core.errors import PlaywiseError

FAULT = "\0fault"
"""An optional column of a sheet: why a row could not be split into cells, or null."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Sheet:
    name: str
    cells: pl.LazyFrame
    """Text, or the format's own types."""
    line: Callable[[int], int] = lambda index: index + 1
    """The number that a person sees beside the row with this index."""
    laid_out: bool = False
    """Whether empty rows, comments and repeated headers may lie between the rows."""
    separator: str | None = None
    """Set for delimited text, where a number may be spelled in any country's way."""
    reread: "Callable[[], Sheet] | None" = None
    """A slower and more forgiving reading, for when `cells` cannot be collected."""

    @property
    def columns(self) -> list[str]:
        return [name for name in self.cells.collect_schema().names() if name != FAULT]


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
