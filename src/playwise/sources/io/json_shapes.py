"""The shapes in which a table is saved as JSON, other than an object per row."""

from collections.abc import Iterable, Iterator
from typing import Any

from playwise.sources.io.sheet import distinct_headers
from playwise.sources.tables.fields import key


def unwrapped(value: Any, known: frozenset[str]) -> list[Any]:
    """The rows in an envelope such as {"events": [...]}, in an object of columns or rows, or the one row."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if len(known.intersection(map(key, value))) < 2:
        lists = [each for each in value.values() if isinstance(each, list) and each]
        grids = [each for each in lists if isinstance(each[0], list)]
        if len(grids) == 1 and isinstance(names := value.get("columns", []), list):
            return [names, *grids[0]] if names else grids[0]
        if len(tables := [each for each in lists if isinstance(each[0], dict)]) == 1:
            return tables[0]
        if value and all(
            isinstance(each, dict) and known.intersection(map(key, each)) for each in value.values()
        ):
            return _keyed_rows(value)
    # pandas writes a column as an object keyed by row number.
    columns = [
        list(each.values()) if isinstance(each, dict) and all(map(str.isdigit, each)) else each
        for each in value.values()
    ]
    if all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns):
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    return [value]


def with_names(records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Numbered rows that are arrays, as objects: the first names the columns. Other rows pass as they are."""
    names: list[str] = []
    for position, (line, record) in enumerate(records):
        if not isinstance(record, list) or (position and not 0 < len(record) <= len(names)):
            yield line, record
        elif position:
            yield line, dict(zip(names, record, strict=False))
        else:
            names = distinct_headers(str(name or "") for name in record)


def _keyed_rows(rows: dict[str, dict[str, Any]]) -> list[Any]:
    """A catalog is often an object of quests by id, and pandas keys its rows by their number."""
    if all(name == str(at) or name in row.values() for at, (name, row) in enumerate(rows.items())):
        return list(rows.values())
    return [{"id": name, **row} for name, row in rows.items()]
