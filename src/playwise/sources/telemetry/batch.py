"""An export's sources as batches of a useful size, with the same columns whatever the format."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby

import polars as pl

from playwise.sources.io.sheet import FAULT, Projection, Sheet
from playwise.sources.io.sheet_loading import Rows, load_rows
from playwise.sources.parse.cells import as_text
from playwise.sources.tables.fields import find_column

_EVENTS, _BYTES = 25_000, 2**24


def load_batch(sheet: Sheet, wanted: Projection) -> Rows:
    """Those of the wanted columns that the sheet has, under their wanted names, as text unless nested."""
    headers = sheet.schema
    matched = {name: find_column(name, headers) for name in wanted.values + wanted.nested}
    found = {name: header for name, header in matched.items() if header}
    rows = sheet.read(lambda own: load_rows(own, dict.fromkeys(found.values())))
    cells = {}
    for name, header in found.items():
        column = rows.cells[header]
        if column.dtype == pl.String or (name in wanted.nested and column.dtype.is_nested()):
            cells[name] = column
        else:
            cells[name] = column.cast(pl.String) if column.dtype == pl.Binary else as_text(column)
    if FAULT in rows.cells:
        cells[FAULT] = rows.cells[FAULT].cast(pl.String)
    return Rows(pl.DataFrame(cells), rows.place)


def gathered(batches: Iterable[Rows]) -> Iterator[Rows]:
    """Small batches joined, since each costs some milliseconds and an export may be thousands of files."""
    # Nested columns of different types cannot be joined.
    for _, alike in groupby(batches, lambda batch: _nested_types(batch.cells)):
        parts, count, size = [], 0, 0.0
        for batch in alike:
            parts.append(batch)
            count, size = count + batch.cells.height, size + batch.cells.estimated_size()
            if count >= _EVENTS or size >= _BYTES:
                yield _joined(parts)
                parts, count, size = [], 0, 0
        if parts:
            yield _joined(parts)


def _nested_types(cells: pl.DataFrame) -> dict[str, pl.DataType]:
    return {name: kind for name, kind in cells.schema.items() if kind.is_nested()}


def _joined(parts: list[Rows]) -> Rows:
    starts = list(accumulate((part.cells.height for part in parts[:-1]), initial=0))
    places = [part.place for part in parts]

    def place(index: int) -> str:
        part = bisect_right(starts, index) - 1
        return places[part](index - starts[part])

    return Rows(pl.concat((part.cells for part in parts), how="diagonal", rechunk=True), place)
