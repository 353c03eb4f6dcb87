"""A sheet's wanted columns into memory, without the rows that are only layout."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import polars as pl

from playwise.sources.bad_rows import BadRows
from playwise.sources.io.non_data_rows import find_non_data_rows
from playwise.sources.io.sheet import FAULT, Sheet, damaged_file
from playwise.sources.options import ReadOptions
from playwise.sources.parse.cells import as_text
from playwise.sources.parse.columns import SAMPLE, ColumnReader, fast_conversion, style_of
from playwise.sources.tables.fields import Field, find_column


def load(
    sheet: Sheet, wanted: Mapping[str, Field | None], options: ReadOptions
) -> tuple[pl.DataFrame, ColumnReader]:
    """The cells of the `wanted` columns, each a field's or not, and the reader that gives them meaning."""
    faults = [FAULT] if FAULT in sheet.cells.collect_schema() else []
    try:
        sample = sheet.cells.head(SAMPLE).collect()
        if (dated := _with_dates(sample, wanted)) is not None:
            sheet, sample = replace(sheet, cells=sheet.cells.with_columns(dated)), sample.with_columns(dated)
        style = style_of(sample, sheet.separator, options.settings)
        query = sheet.cells.select(*wanted, *faults)
        conversions = (fast_conversion(sample[column], field, style) for column, field in wanted.items())
        cells = _collect(query, [each for each in conversions if each is not None])
        non_data = find_non_data_rows(sheet, cells) if sheet.laid_out else None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if sheet.reread:
            return load(sheet.reread(), wanted, options)
        raise damaged_file(sheet.name, error) from error
    if non_data is not None:
        cells = cells.filter(~non_data)
    bad_rows = BadRows(
        sheet, None if non_data is None else (~non_data).arg_true(), skip=options.skip_bad_rows
    )
    if faults and (fault := cells.drop_in_place(FAULT)).count():
        bad_rows.mark(fault.is_not_null(), "malformed row", lambda at: (fault[at], "Mend the line"))
    return cells, ColumnReader(style, bad_rows)


def _with_dates(sample: pl.DataFrame, wanted: Mapping[str, Field | None]) -> pl.Expr | None:
    """Join a time column that holds only the time of day to the date column beside it."""
    date = find_column("date", sample.columns)
    for column, field in wanted.items():
        if (
            date is None
            or field is None
            or field.kind != "time"
            or sample[column].dtype not in (pl.String, pl.Time)
        ):
            continue
        clocks = as_text(sample[column]).drop_nulls()
        if len(clocks) and clocks.str.contains(r"^[0-9]{1,2}:[0-9]{2}").all():
            day = pl.col(date).cast(pl.String).str.strip_suffix(" 00:00:00")
            return pl.concat_str(day, pl.col(column), separator=" ", ignore_nulls=True).alias(column)
    return None


def _collect(query: pl.LazyFrame, conversions: list[pl.Expr]) -> pl.DataFrame:
    """The fast path: a clean file is converted as it streams in, so that its text is never held."""
    if conversions:
        with suppress(pl.exceptions.InvalidOperationError):
            return query.with_columns(conversions).collect()
    return query.collect()
