"""Text split by commas, semicolons, tabs or bars. Polars reads what it can, and `csv` the rest."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from playwise.sources.diagnostics import record_format
from playwise.sources.io import limits
from playwise.sources.io.decoding import Content, check_line_lengths
from playwise.sources.io.header_detection import SAMPLE_ROWS, Header, find_header, is_comment
from playwise.sources.io.sheet import FAULT, Sheet, damaged_file, empty_file
from playwise.sources.tables.fields import key

_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "bar"}
_TOO_MANY = "more cells than the header has"
_BAD_QUOTE = "a quotation mark that is not closed, or has text after it"
_SPARE = ["\0spare", "\0second spare"]
_BATCH = 50_000


@dataclass(frozen=True, slots=True)
class _Row:
    line: int
    cells: list[str]
    fault: str | None = None


def open_delimited(
    content: Content, known: frozenset[str], given: tuple[str, ...], *, unpack: bool = True
) -> Sheet:
    """`known` has the keys of the headers sought, and `given` is input.header."""
    check_line_lengths(content)
    record_format(content.name, type="delimited text")
    with content.lines() as lines:
        head = list(islice(lines, 5 * SAMPLE_ROWS))
    separators = [mark for mark in _SEPARATORS if any(mark in line for line in head)] or [","]
    if head and (declared := re.fullmatch(r'"?sep=([,;\t|])"?\s*', head[0], re.IGNORECASE)):
        separators, head[0] = [declared[1]], "\n"
    readings = []
    for separator in separators:
        rows = list(islice(_rows(head, separator), SAMPLE_ROWS))
        if header := find_header([row.cells[: limits.COLUMNS + 1] for row in rows], known, given):
            readings.append((_score(header, rows), separator, header, rows))
    if not readings:
        raise empty_file(content.name)
    _, separator, header, rows = max(readings, key=lambda reading: reading[0])
    limits.check_columns(content.name, len(header.names))
    if unpack and all(re.fullmatch("'.+'", name) for name in header.names):
        return open_delimited(_with_double_quotes(content, separator), known, given, unpack=False)
    if unpack and is_packed(header, known):
        with content.lines() as lines:
            cells = (separator.join(row.cells) for row in _rows(lines, separator))
            return open_packed(content.name, cells, known, given)
    record_format(content.name, separator=_SEPARATORS[separator])
    is_given = bool(given) and header.names[: len(given)] == list(given)
    if header.first_row and not is_given:
        record_format(content.name, header_row=str(rows[header.first_row - 1].line))
    skipped = rows[header.first_row].line - 1 if header.first_row < len(rows) else len(head)
    body = _Body(content, separator, header.names, skipped)
    if skipped == len(head):
        return body.by_python()
    # A row may leave out its last blank cells, but where no other does, a short last one was cut off.
    if all(len(row.cells) >= len(header.names) for row in rows[header.first_row : -1] if row.cells):
        unended_line = content.tail().rpartition(b"\n")[2].decode(errors="replace").strip()
        last = next(_rows([unended_line], separator))
        if 0 < len(last.cells) < len(header.names) and not last.fault and not is_comment(last.cells[0]):
            return replace(body, cut_short=True).by_python()
    # Polars would keep the quotation marks of `a, "b"` as part of the cell.
    padded_quotes = re.search(rf'(^|{re.escape(separator)}) +"(?!")', "".join(head), re.MULTILINE)
    return body.by_python() if padded_quotes else body.by_polars()


def _with_double_quotes(content: Content, separator: str) -> Content:
    with content.lines() as lines, io.StringIO() as text:
        try:
            rows = csv.reader(lines, delimiter=separator, quotechar="'", skipinitialspace=True)
            csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
        except csv.Error as error:
            raise damaged_file(content.name, error) from None
        return Content(content.name, text.getvalue().encode())


def is_packed(header: Header, known: frozenset[str]) -> bool:
    """Whether each line is in one cell, as a spreadsheet leaves CSV whose separator it did not expect."""
    names = re.split(f"[{''.join(_SEPARATORS)}]", header.names[0])
    return len(header.names) == 1 and len(known.intersection(map(key, names))) > 1


def open_packed(name: str, cells: Iterable[str], known: frozenset[str], given: tuple[str, ...]) -> Sheet:
    text = "".join(f"{cell}\n" for cell in cells)
    return open_delimited(Content(name, text.encode()), known, given, unpack=False)


def _score(header: Header, rows: list[_Row]) -> tuple[int, float, int]:
    """How well a separator fits: by the known headers that it gives, then by the rows it splits alike."""
    widths = Counter(len(row.cells) for row in rows[max(header.first_row - 1, 0) :] if row.cells)
    width, alike = widths.most_common(1)[0]
    split = len(header.names) > 1 and not header.names[1].startswith("unnamed ")
    return (header.known, alike / widths.total(), width) if split else (0, 0, -width)


@dataclass(frozen=True, slots=True)
class _Body:
    """The lines below the header."""

    content: Content
    separator: str
    names: list[str]
    skipped: int
    cut_short: bool = False

    def by_polars(self) -> Sheet:
        # Polars overlooks surplus cells when only some columns are read, so they get columns to land in.
        cells = pl.scan_csv(
            self.content.data,
            has_header=False,
            separator=self.separator,
            skip_lines=self.skipped,
            schema=dict.fromkeys(self.names + _SPARE, pl.String),
            missing_columns="insert",
            glob=False,
        )
        surplus = pl.any_horizontal(pl.col(_SPARE).str.strip_chars() != "")
        fault = pl.when(surplus).then(pl.lit(_TOO_MANY, pl.Enum([_TOO_MANY])))
        sheet = self._sheet(cells.with_columns(fault.alias(FAULT)).drop(_SPARE))
        return replace(sheet, reread=self.by_python)

    def by_python(self) -> Sheet:
        width = len(self.names)
        schema = dict.fromkeys([*self.names, FAULT], pl.String)

        def padded(row: _Row) -> list[str | None]:
            fault = row.fault or (_TOO_MANY if any(map(str.strip, row.cells[width:])) else None)
            return [*row.cells[:width], *[None] * (width - len(row.cells)), fault]

        batches, rows = [pl.DataFrame(schema=schema)], self._rows()
        while batch := [padded(row) for row in islice(rows, _BATCH)]:
            batches.append(pl.DataFrame(batch, schema=schema, orient="row"))
        cells = pl.concat(batches)
        if self.cut_short and cells[-1, width - 1] is None and cells.height > 1:
            cells[-1, FAULT] = "the file ends in the middle of this row"
        return self._sheet(cells.lazy())

    def _sheet(self, cells: pl.LazyFrame) -> Sheet:
        return Sheet(
            name=self.content.name, cells=cells, line=self._line, laid_out=True, separator=self.separator
        )

    def _line(self, index: int) -> int:
        """Counted only when a message needs it, since a quoted cell may span lines."""
        if not any(b'"' in chunk for chunk in self.content.chunks()):
            return self.skipped + index + 1
        row = next(islice(self._rows(), index, None), None)
        return self.skipped + (row.line if row else index + 1)

    def _rows(self) -> Iterator[_Row]:
        with self.content.lines() as lines:
            yield from _rows(islice(lines, self.skipped, None), self.separator)


def _rows(lines: Iterable[str], separator: str) -> Iterator[_Row]:
    """Split lines into rows. A broken quotation costs its own line, not those that it would swallow."""
    source, taken, returned = iter(lines), list[str](), deque[str]()
    space_after_quote = re.compile(rf'" +(?={re.escape(separator)}|\r?$)')

    def feed() -> Iterator[str]:
        while (line := returned.popleft() if returned else next(source, None)) is not None:
            taken.append(line)
            yield line

    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    number = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                yield _Row(number, cells)
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            returned.extendleft(reversed(taken[1:]))
            if (unpadded := space_after_quote.sub('"', taken[0])) != taken[0]:
                returned.appendleft(unpadded)
            else:
                yield _Row(number, taken[0].split(separator), _BAD_QUOTE)
                number += 1
            taken.clear()
