"""CSV that is safe to open in a spreadsheet, and that our reader reads back unchanged."""

import json
import re
from os import PathLike

import polars as pl

from playwise.core.files import written_aside
from playwise.sources.parse.cells import RISKY_START, ROUNDED, WHOLE_FLOAT, as_text


def csv_text(frame: pl.DataFrame) -> str:
    return _writable(frame).write_csv()


def write_csv(frame: pl.DataFrame, path: str | PathLike[str]) -> None:
    """Write `frame` to `path`; an interruption leaves the previous file whole."""
    table = _writable(frame)
    # Excel takes a file without a byte-order mark for Windows-1252.
    texts = [pl.Series(table.columns, dtype=pl.String), *(c for c in table if c.dtype == pl.String)]
    needs_mark = any(text.str.contains(r"[^\x00-\x7f]").any() for text in texts)
    with written_aside(path) as scratch, scratch.open("wb") as file:
        table.write_csv(file, include_bom=needs_mark)


def _writable(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_column(column) for column in frame])


def _column(column: pl.Series) -> pl.Series:
    if re.match(RISKY_START, column.name):
        column = column.alias(f"'{column.name}")
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype.is_nested():
        cells = [
            cell if cell is None else json.dumps(cell, ensure_ascii=False, default=str)
            for cell in column.to_list()
        ]
        return pl.Series(column.name, cells, pl.String)
    if column.dtype == pl.Duration:
        return as_text(column)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        text = column.cast(pl.String)
        # Only a whole column of 7.0 and its like would be read as 7.
        marked = "'*" if text.str.contains(f"^{WHOLE_FLOAT}$").all() else "'+"
        return text.str.replace(f"^({RISKY_START}|'*{ROUNDED}$|{marked}{WHOLE_FLOAT}$)", "'$1")
    return column
