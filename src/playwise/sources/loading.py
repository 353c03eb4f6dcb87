"""A sheet's wanted columns into memory, without the rows that are only layout."""

import polars as pl

from playwise.sources.layout import is_filler, suspects
from playwise.sources.rows import BadRows
from playwise.sources.sheet import FAULT, Sheet, damaged_file, named


def load(sheet: Sheet, columns: list[str], *, skip: bool) -> tuple[pl.DataFrame, BadRows]:
    """The cells, and the record of bad rows, which starts with those that could not be split."""
    has_faults = FAULT in sheet.cells.collect_schema()
    try:
        cells = sheet.cells.select(*map(named, columns), *[FAULT] * has_faults).collect()
        filler = _filler(sheet, cells) if sheet.laid_out else None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if sheet.reread:
            return load(sheet.reread(), columns, skip=skip)
        raise damaged_file(sheet.name, error) from error
    if filler is not None:
        cells = cells.filter(~filler)
    bad_rows = BadRows(sheet, None if filler is None else (~filler).arg_true(), skip=skip)
    if has_faults:
        faults = cells.drop_in_place(FAULT)
        if faults.count():
            bad_rows.mark(faults.is_not_null(), "malformed row", lambda at: (faults[at], "Mend the line"))
    return cells, bad_rows


def _filler(sheet: Sheet, cells: pl.DataFrame) -> pl.Series | None:
    suspect = suspects(cells.to_series())
    if not suspect.any():
        return None
    # A row is empty only if the columns that were not asked for are empty too.
    whole = cells.lazy() if set(sheet.columns) <= set(cells.columns) else sheet.cells
    rows = whole.select(map(named, sheet.columns)).filter(suspect).collect()
    filler = suspect.scatter(suspect.arg_true(), is_filler(rows))
    return filler if filler.any() else None
