"""Spreadsheets, through fastexcel."""

import logging
import re
import zipfile
from collections.abc import Iterator

import fastexcel
import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.sources.diagnostics import OpenQuestion, record_format
from playwise.sources.io import limits
from playwise.sources.io.decoding import Content
from playwise.sources.io.delimited import is_packed, open_packed
from playwise.sources.io.header_detection import SAMPLE_ROWS, Header, find_header
from playwise.sources.io.sheet import Sheet, damaged_file, empty_file, evaluated
from playwise.sources.options import InputSettings
from playwise.sources.tables.fields import find_column

log = logging.getLogger(__name__)

_FILLED_CELL = re.compile(rb"""<(?:\w{1,9}:)?c [^<>]{0,99}?\br=["']([A-Z]{1,3})(\d{1,7})["'][^<>]*(?<!/)>""")


def open_workbook(content: Content, known: frozenset[str], settings: InputSettings) -> Sheet:
    """The sheet that settings name, or else the one whose header names the most fields, or the largest."""
    _check_extent(content)
    try:
        book = fastexcel.read_excel(content.read())
        pages = list(_pages(content.name, book, known, settings))
    except fastexcel.FastExcelError as error:
        raise damaged_file(content.name, error) from error
    if not pages:
        raise empty_file(content.name)
    title, header, cells = max(pages, key=lambda page: (page[1].known, page[2].width, page[2].height))
    rivals = [other for other, rival, _ in pages if other != title and rival.names == header.names]
    if rivals:
        raise OpenQuestion(
            f'{content.name}: sheets "{title}" and "{rivals[0]}" have the same columns.',
            f'Choose one, as with --set input.sheet="{title}", or save each as a file and give them all.',
            "input.sheet",
            title,
        )
    if len(pages) > 1:
        log.info('%s: reading sheet "%s".', content.name, title)
    if cells.width == 1 and is_packed(header, known):
        sheet = open_packed(content.name, cells.to_series(0).fill_null(""), known, settings.header)
        record_format(content.name, type="workbook", sheet=title)
        return sheet
    record_format(content.name, type="workbook", sheet=title, header_row=str(header.first_row or "none"))
    names = header.names + [f"unnamed {at + 1}" for at in range(len(header.names), cells.width)]
    cells = _exact(cells, book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float"))
    cells = cells.slice(header.first_row).rename(dict(zip(cells.columns, names, strict=False)))
    return Sheet(
        name=content.name, cells=cells.lazy(), line=lambda index: header.first_row + index + 1, laid_out=True
    )


def _pages(
    name: str, book: fastexcel.ExcelReader, known: frozenset[str], settings: InputSettings
) -> Iterator[tuple[str, Header, pl.DataFrame]]:
    named = find_column(settings.sheet, book.sheet_names) if settings.sheet else None
    for title in [named] if named else book.sheet_names:
        page = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        limits.check_columns(name, page.width)
        if not page.width or (page.visible != "visible" and title != named):
            continue
        cells = pl.DataFrame(page)
        if header := find_header(cells.head(SAMPLE_ROWS).fill_null("").rows(), known, settings.header):
            yield title, header, cells


def _exact(cells: pl.DataFrame, as_floats: fastexcel.ExcelSheet) -> pl.DataFrame:
    """Undo what reading every cell as text does: it rounds to nine places, and dates a duration to 1900."""
    columns = []
    for text, number in zip(cells, pl.DataFrame(as_floats), strict=True):
        rounded = text.cast(pl.Float64, strict=False) != number
        # A long id that was typed as a number shows every digit of its float, and must not pass for exact.
        huge = number.abs() > 2**53
        if (text.filter(huge) == number.filter(huge).cast(pl.Int128, strict=False).cast(pl.String)).all():
            rounded |= huge
        exact = number.cast(pl.String).zip_with(rounded.fill_null(False), text)
        columns.append(_as_durations(exact))
    return pl.DataFrame(columns)


def _as_durations(text: pl.Series) -> pl.Series:
    cell = pl.first().str.strip_prefix("1899-12-31 ")
    if not text.str.starts_with("1900-").any():
        return evaluated(text, cell)
    day = cell.str.extract(r"^(1900-\d\d-\d\d) ").str.to_date("%Y-%m-%d", strict=False).dt.ordinal_day()
    # Spreadsheets count a 29th of February in 1900.
    days = pl.when(day >= 60).then(day + 1).otherwise(day)
    clock = cell.str.slice(len("1900-01-01 "))
    return evaluated(text, pl.format("{} days {}", days, clock).fill_null(cell)).alias(text.name)


def _check_extent(content: Content) -> None:
    """One stray value in a far corner would have the whole rectangle up to it laid out in memory."""
    if content.read(2) != b"PK":
        return
    with content.open() as file, zipfile.ZipFile(file) as archive:
        for part in archive.namelist():
            if not part.startswith("xl/worksheets/"):
                continue
            letters, rows, count = b"", 0, 0
            with archive.open(part) as page:
                while chunk := page.read(2**24):
                    if filled := _FILLED_CELL.findall(chunk):
                        letters = max({letters, *(cell[0] for cell in filled)}, key=lambda at: (len(at), at))
                        count += len(filled)
                        rows = max(rows, *(int(cell[1]) for cell in filled))
            width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
            most = limits.SHEET_CELLS if count * 100 >= width * rows else limits.SPARSE_SHEET_CELLS
            if width * rows > most:
                raise PlaywiseError(
                    f"{content.name}: a sheet reaches to {letters.decode()}{rows}, "
                    f"which is more than {most:,} cells, and {count:,} are filled.",
                    "Delete the stray cells, or save the table as CSV.",
                )
            limits.check_columns(content.name, width)
