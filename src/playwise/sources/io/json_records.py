"""JSON arrays and JSON Lines. Nested objects become columns with dotted names."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.sources.diagnostics import record_format
from playwise.sources.io import limits
from playwise.sources.io.decoding import Content, check_line_lengths
from playwise.sources.io.header_detection import is_comment
from playwise.sources.io.json_scanner import JsonScanner, json_values
from playwise.sources.io.json_shapes import unwrapped, with_names
from playwise.sources.io.sheet import FAULT, Sheet, distinct_headers

_BATCH = 50_000

# Numbers stay text, so that long ids keep their digits; 7.0 is how some exporters write the id 7.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=lambda text: text.removesuffix(".0"), parse_constant=str, strict=False
)

_Numbered = tuple[int, Any]
"""A record, after the line where it starts."""


def looks_like_json(head: str) -> bool:
    lines = (line.strip() for line in head.splitlines())
    start = "".join(islice((line for line in lines if line and not is_comment(line)), 3)).replace(" ", "")
    return start.startswith(('{"', "{}", "[{", "[]", "[["))


def open_json(content: Content, known: frozenset[str]) -> Sheet:
    """`known` holds the keys of the fields, which tell one row from an envelope around many."""
    record_format(content.name, type="JSON")
    try:
        if not _is_lines(content):
            return _sheet(content.name, with_names(_from_document(content, known)))
        check_line_lengths(content)
        return _flat_lines(content) or _sheet(content.name, _from_lines(content))
    except RecursionError:
        raise limits.too_deep(content.name) from None


def _is_lines(content: Content) -> bool:
    with content.lines() as lines:
        first = list(islice((line.strip() for line in lines if line.strip() and not is_comment(line)), 2))
    return (
        len(first) == 2
        and first[0][-1] not in "[{"
        and first[0][0] != "["
        and any(isinstance(_parsed(line), dict) for line in first)
    )


def _flat_lines(content: Content) -> Sheet | None:
    """The fast path: Polars reads a file in which every line is one object with nothing nested."""
    try:
        flat = pl.first().str.contains(r"^\{[^\[{]*\}\r?$").all()
        if not pl.scan_lines(content.data, glob=False).select(flat).collect().item():
            return None
        # Polars takes minutes over a file with thousands of different keys.
        keys_seen = pl.first().gather_every(20).str.extract_all(r'"[^"]*"\s*:').explode().n_unique()
        if pl.scan_lines(content.data, glob=False).select(keys_seen).collect().item() > limits.COLUMNS / 4:
            return None
        with content.open() as file:
            keys = pl.scan_ndjson(file, infer_schema_length=None).collect_schema().names()
            limits.check_columns(content.name, len(keys))
            if keys != distinct_headers(keys):
                return None
            file.seek(0)
            cells = pl.read_ndjson(file, schema=dict.fromkeys(keys, pl.String))
    except pl.exceptions.PolarsError:
        return None
    return Sheet(name=content.name, cells=cells.lazy())


def _from_lines(content: Content) -> Iterator[_Numbered]:
    with content.lines() as lines:
        for number, line in enumerate(lines, 1):
            if (text := line.strip().strip("\ufeff\x1a")) and not is_comment(text):
                yield number, _parsed(text)


def _parsed(line: str) -> Any:
    try:
        return _DECODER.decode(line.removesuffix(","))
    except json.JSONDecodeError:
        return None


def _from_document(content: Content, known: frozenset[str]) -> Iterator[_Numbered]:
    """The items of an array, or objects one after another, each with the line where it starts."""
    with content.lines() as lines:
        text = "".join("\n" if is_comment(line) else line for line in lines)
    scanner = JsonScanner([text.rstrip()], _DECODER, window=len(text) + 1)
    for line, value, is_item in json_values(content.name, scanner):
        for record in [value] if is_item else unwrapped(value, known):
            yield line, record


def _sheet(name: str, records: Iterable[_Numbered]) -> Sheet:
    numbers: list[int] = []
    frames, names, records = [pl.DataFrame(schema={FAULT: pl.String})], {FAULT: None}, iter(records)
    while batch := list(islice(records, _BATCH)):
        rows = []
        for number, record in batch:
            row = _flat(name, record) if isinstance(record, dict) else {FAULT: "not a valid JSON object"}
            if not row.keys() <= names.keys():
                names |= dict.fromkeys(row)
                limits.check_columns(name, len(names) - 1)
            numbers.append(number)
            rows.append(row)
        # FAULT comes first, and keeps its name.
        headers = [FAULT, *distinct_headers(list(names)[1:])]
        frames.append(pl.DataFrame(dict(zip(headers, (_column(each, rows) for each in names), strict=True))))
    cells = pl.concat(frames, how="diagonal")
    if numbers and cells.width == 1:
        raise PlaywiseError(f"{name} holds no JSON object with keys.", "Give one object per row.")
    return Sheet(name=name, cells=cells.lazy(), line=lambda index: numbers[index])


def _column(name: str, rows: list[dict[str, str]]) -> pl.Series:
    cells = [row.get(name) for row in rows]
    try:
        return pl.Series(cells, dtype=pl.String)
    except (UnicodeError, TypeError):
        # JSON can spell half of a surrogate pair, as when a name was cut in the middle of an emoji.
        return pl.Series([cell and cell.encode(errors="replace").decode() for cell in cells], dtype=pl.String)


def _flat(name: str, record: dict[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    if depth > limits.NESTING:
        raise limits.too_deep(name)
    row: dict[str, Any] = {}
    for part, value in record.items():
        if value is None or isinstance(value, str):
            row[prefix + part] = value
        elif isinstance(value, dict):
            row |= _flat(name, value, f"{prefix}{part}.", depth + 1)
        else:
            row[prefix + part] = json.dumps(value, ensure_ascii=False)
    return row
