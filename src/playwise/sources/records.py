"""JSON arrays and JSON Lines. Nested objects become columns with dotted names."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.sources import limits
from playwise.sources.layout import is_comment
from playwise.sources.sheet import FAULT, Sheet, distinct_headers
from playwise.sources.text import Content, check_line_lengths

_BATCH = 50_000

# Numbers stay text, so that long ids keep their digits; 7.0 is how some exporters write the id 7.
_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=lambda text: text.removesuffix(".0"), parse_constant=str, strict=False
)

_Numbered = tuple[int, Any]


def looks_like_json(head: str) -> bool:
    lines = (line.strip() for line in head.splitlines())
    start = "".join(islice((line for line in lines if line and not is_comment(line)), 3)).replace(" ", "")
    return start.startswith(('{"', "{}", "[{", "[]", "[["))


def open_json(content: Content) -> Sheet:
    try:
        numbers, cells = _tabulated(content.name, _records(content))
    except RecursionError:
        raise _too_deep(content.name) from None
    names = [name for name in cells.columns if name != FAULT]
    cells = cells.rename(dict(zip(names, distinct_headers(names), strict=True)))
    return Sheet(name=content.name, cells=cells.lazy(), line=lambda index: numbers[index])


def _records(content: Content) -> Iterator[_Numbered]:
    with content.lines() as lines:
        filled = (line.strip() for line in lines if line.strip() and not is_comment(line))
        first = list(islice(filled, 2))
    if (
        len(first) == 2
        and any(isinstance(_parsed(line), dict) for line in first)
        and first[0][-1] not in "[{"
    ):
        return _from_lines(content)
    return _from_document(content)


def _from_lines(content: Content) -> Iterator[_Numbered]:
    check_line_lengths(content)
    with content.lines() as lines:
        for number, line in enumerate(lines, 1):
            if (text := line.strip().strip("\ufeff\x1a")) and not is_comment(text):
                yield number, _parsed(text)


def _parsed(line: str) -> Any:
    try:
        return _DECODER.decode(line.removesuffix(","))
    except json.JSONDecodeError:
        return None


def _from_document(content: Content) -> Iterator[_Numbered]:
    """The items of an array, or objects one after another, each with the line where it starts."""
    with content.lines() as lines:
        text = "".join("\n" if is_comment(line) else line for line in lines)
    position = _skip(text, 0)
    in_array = text.startswith("[", position)
    position += in_array
    line, counted = 1, 0
    while (position := _skip(text, position)) < len(text):
        if in_array and text[position] == "]":
            in_array, position = False, position + 1
            continue
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise _invalid(content.name, error.lineno, error.msg) from None
        for record in [value] if in_array else _unwrapped(value):
            yield line, record
    if in_array:
        raise _invalid(content.name, text.rstrip().count("\n") + 1, "the array is not closed")


def _unwrapped(value: Any) -> list[Any]:
    """The rows inside an envelope such as {"events": [...]}, or else the value as one row."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    tables = [
        each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)
    ]
    return tables[0] if len(tables) == 1 else [value]


def _skip(text: str, position: int) -> int:
    while position < len(text) and text[position] in " \t\r\n,\x1a":
        position += 1
    return position


def _tabulated(name: str, records: Iterable[_Numbered]) -> tuple[list[int], pl.DataFrame]:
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
        frames.append(pl.DataFrame([_column(column, rows) for column in names]))
    return numbers, pl.concat(frames, how="diagonal")


def _column(name: str, rows: list[dict[str, str]]) -> pl.Series:
    cells = [row.get(name) for row in rows]
    try:
        return pl.Series(name, cells, pl.String)
    except (UnicodeError, TypeError):
        # JSON can spell half of a surrogate pair, as when a name was cut in the middle of an emoji.
        return pl.Series(name, [cell and cell.encode(errors="replace").decode() for cell in cells], pl.String)


def _flat(name: str, record: dict[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    if depth > limits.NESTING:
        raise _too_deep(name)
    row: dict[str, Any] = {}
    for key, value in record.items():
        if value is None or isinstance(value, str):
            row[prefix + key] = value
        elif isinstance(value, dict):
            row |= _flat(name, value, f"{prefix}{key}.", depth + 1)
        else:
            row[prefix + key] = json.dumps(value, ensure_ascii=False)
    return row


def _invalid(name: str, line: int, problem: str) -> PlaywiseError:
    return PlaywiseError(f"{name}, row {line}: not valid JSON ({problem}).", "Mend it, or export it again.")


def _too_deep(name: str) -> PlaywiseError:
    return PlaywiseError(
        f"{name} is nested more than {limits.NESTING} levels deep.", "Give one flat object per row."
    )
