"""A sheet's wanted columns into memory, without the rows that are only layout."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from playwise.sources.bad_rows import BadRows
from playwise.sources.io.non_data_rows import find_non_data_rows
from playwise.sources.io.sheet import FAULT, Sheet
from playwise.sources.options import ReadOptions
from playwise.sources.parse.columns import SAMPLE, ColumnReader, fast_conversion, style_of
from playwise.sources.tables.column_guesses import date_beside
from playwise.sources.tables.fields import Field


@dataclass(frozen=True, slots=True)
class Rows:
    """Cells in memory, with the column `FAULT` if their sheet has it."""

    cells: pl.DataFrame
    place: Callable[[int], str]
    """Gives the file and the line of the row with an index."""

    def bad_rows(self) -> BadRows:
        """A new count, in which the malformed rows are already marked."""
        bad_rows = BadRows(self.cells.height, self.place)
        if FAULT in self.cells and (faults := self.cells[FAULT]).count():
            bad_rows.mark(faults.is_not_null(), "malformed row", lambda at: (faults[at], "Mend the line"))
        return bad_rows


def load_rows(sheet: Sheet, columns: Iterable[str], conversions: Sequence[pl.Expr] = ()) -> Rows:
    """For use inside `Sheet.read`. `conversions` are strict, and are all dropped if a cell does not fit."""
    query = sheet.cells.select(*columns, *([FAULT] if FAULT in sheet.schema else []))
    try:
        # The fast path: a clean file is converted as it streams in, so that its text is never held.
        cells = (query.with_columns(conversions) if conversions else query).collect()
    except pl.exceptions.InvalidOperationError:
        cells = query.collect()
    non_data = find_non_data_rows(sheet, cells) if sheet.laid_out else None
    if non_data is None:
        return Rows(cells, sheet.place)
    kept = (~non_data).arg_true()
    return Rows(cells.filter(~non_data), lambda index: sheet.place(kept[index]))


def load(
    sheet: Sheet, wanted: Mapping[str, Field | None], options: ReadOptions
) -> tuple[pl.DataFrame, ColumnReader]:
    """The cells of the `wanted` columns, each a field's or not, and the reader that gives them meaning."""
    sample = sheet.cells.head(SAMPLE).collect()
    if (dated := _with_dates(sample, wanted)) is not None:
        sheet, sample = replace(sheet, cells=sheet.cells.with_columns(dated)), sample.with_columns(dated)
    style = style_of(sample, sheet.separator, options.settings)
    conversions = (fast_conversion(sample[column], field, style) for column, field in wanted.items())
    rows = load_rows(sheet, wanted, [each for each in conversions if each is not None])
    return rows.cells, ColumnReader(style, rows.bad_rows())


def _with_dates(sample: pl.DataFrame, wanted: Mapping[str, Field | None]) -> pl.Expr | None:
    """Join a time column that holds only the time of day to the date column beside it."""
    for column, field in wanted.items():
        if field is not None and field.kind == "time" and (date := date_beside(sample, sample[column])):
            day = pl.col(date).cast(pl.String).str.replace(r" 00:00:00(\.0+)?$", "")
            return pl.concat_str(day, pl.col(column), separator=" ", ignore_nulls=True).alias(column)
    return None
