"""Events in CSV, a workbook, Parquet or a data frame."""

import io
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from playwise.sources.io.decoding import Content
from playwise.sources.io.delimited import open_delimited
from playwise.sources.io.sheet import Sheet
from playwise.sources.io.sheet_loading import load
from playwise.sources.options import ReadOptions
from playwise.sources.parse.cells import as_text
from playwise.sources.tables.fields import Field, find_column, key
from playwise.sources.telemetry.batch import Batch, Wanted
from playwise.sources.telemetry.json_events import Keys, Lines
from playwise.sources.telemetry.text_blocks import after_row, blocks

_ROWS = 20_000


def delimited_sheets(content: Content, known: frozenset[str], options: ReadOptions) -> Iterator[Sheet]:
    """Each block below a copy of the file's top, so that it is read as a whole file would be."""
    top, above = b"", 0
    for line, block in blocks(content, options.settings.encoding, after_row):
        sheet = open_delimited(Content(content.name, top + block), known, options.settings.header)
        yield _moved(sheet, line - 1 - above)
        if line == 1:
            above = sheet.line(0) - 1
            top = b"".join(each + b"\n" for each in block.split(b"\n", above)[:above])


def _moved(sheet: Sheet, lines: int) -> Sheet:
    reread = sheet.reread
    return replace(
        sheet,
        line=lambda index: sheet.line(index) + lines,
        reread=(lambda: _moved(reread(), lines)) if reread else None,
    )


def sheet_batch(sheet: Sheet, wanted: Wanted, options: ReadOptions) -> Batch:
    headers = sheet.columns
    found = {name: find_column(name, headers) for name in (*wanted.values, *wanted.unparsed)}
    cells, reader = load(
        sheet, {header: Field(header, "text") for header in found.values() if header}, options
    )
    cells = reader.bad_rows.settle(cells)

    def column(name: str) -> list[object]:
        if (header := found[name]) is None:
            return [None] * cells.height
        if name in wanted.unparsed:
            return cells[header].cast(pl.String).cast(pl.Binary).to_list()
        return (cells[header] if cells[header].dtype == pl.String else as_text(cells[header])).to_list()

    return Batch(
        cells={name: column(name) for name in found},
        count=cells.height,
        size=int(cells.estimated_size()),
        place=reader.bad_rows.place,
        skipped=reader.bad_rows.counts.total(),
    )


def typed_keys(frame: pl.LazyFrame) -> dict[str, Keys]:
    """How a typed table spells its columns, two records deep."""
    found: dict[str, Keys] = {}
    for name, kind in frame.collect_schema().items():
        found.setdefault(key(name), (name,))
        for inner in kind.fields if isinstance(kind, pl.Struct) else ():
            found.setdefault(key(name + inner.name), (name, inner.name))
    return found


def typed_lines(frame: pl.LazyFrame, wanted: Wanted) -> Iterator[Lines]:
    """Typed rows as JSON, whose reader knows nesting."""
    spelled, first = typed_keys(frame), 1
    names = {key(part) for name in (*wanted.values, *wanted.unparsed) for part in (name, name.split(".")[0])}
    needed = sorted({spelled[name][0] for name in names if name in spelled})
    frame = frame.select(pl.selectors.by_name(needed)).cast({pl.Binary: pl.String})
    for rows in frame.collect_batches(chunk_size=_ROWS):
        rows.write_ndjson(text := io.BytesIO())
        yield range(first, first + rows.height), text.getvalue().split(b"\n")[:-1]
        first += rows.height
