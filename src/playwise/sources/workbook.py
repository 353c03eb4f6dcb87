"""Spreadsheets, through fastexcel."""

import logging
from collections.abc import Iterator

import fastexcel
import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.sources import limits
from playwise.sources.layout import SAMPLE_ROWS, Header, find_header
from playwise.sources.options import InputSettings
from playwise.sources.sheet import Sheet, damaged_file, empty_file
from playwise.sources.text import Content

log = logging.getLogger(__name__)


def open_workbook(content: Content, known: frozenset[str], settings: InputSettings) -> Sheet:
    """The sheet that settings name, or else the one whose header names the most fields."""
    try:
        pages = list(_pages(content, known, settings))
    except fastexcel.FastExcelError as error:
        raise damaged_file(content.name, error) from error
    if not pages:
        raise empty_file(content.name)
    title, header, cells = max(pages, key=lambda page: page[1].known)
    rivals = [other for other, rival, _ in pages if other != title and rival.names == header.names]
    if rivals:
        raise PlaywiseError(
            f'{content.name}: sheets "{title}" and "{rivals[0]}" have the same columns.',
            f'Choose one, as with --set input.sheet="{title}", or save each as a file and give them all.',
        )
    if len(pages) > 1:
        log.info('%s: reading sheet "%s".', content.name, title)
    names = header.names + [f"unnamed {at + 1}" for at in range(len(header.names), cells.width)]
    cells = cells.slice(header.first_row).rename(dict(zip(cells.columns, names, strict=False)))
    return Sheet(
        name=content.name, cells=cells.lazy(), line=lambda index: header.first_row + index + 1, laid_out=True
    )


def _pages(
    content: Content, known: frozenset[str], settings: InputSettings
) -> Iterator[tuple[str, Header, pl.DataFrame]]:
    book = fastexcel.read_excel(content.read())
    for title in [settings.sheet] if settings.sheet in book.sheet_names else book.sheet_names:
        page = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        limits.check_columns(content.name, page.width)
        if not page.width or (page.visible != "visible" and title != settings.sheet):
            continue
        cells = pl.DataFrame(page)
        if header := find_header(cells.head(SAMPLE_ROWS).fill_null("").rows(), known, settings.header):
            yield title, header, cells
