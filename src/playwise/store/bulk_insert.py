"""Putting many rows into a table, as each database does it fastest."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Connection
from sqlalchemy.dialects import postgresql, sqlite

_SQLITE_ROWS = 64
"""In one statement. Python's driver gives up the GIL for each, and may wait long to get it back."""


def insert_new(connection: Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> int:
    """Insert the rows that clash with none that is stored, in order, and count them."""
    if not rows:
        return 0
    names = tuple(rows[0])
    return insert_tuples(connection, table, names, list(map(itemgetter(*names), rows)))


def insert_tuples(
    connection: Connection, table: sa.Table, names: tuple[str, ...], rows: Sequence[Sequence[Any]]
) -> int:
    """Like `insert_new`, for rows of values in the order of `names`."""
    if connection.dialect.name == "sqlite":
        parts = (rows[start : start + _SQLITE_ROWS] for start in range(0, len(rows), _SQLITE_ROWS))
        return sum(
            connection.exec_driver_sql(
                _of_values(table, names, len(part)), tuple(chain.from_iterable(part))
            ).rowcount
            for part in parts
        )
    if not rows:
        return 0
    # As JSON, since psycopg writes an array in Python, a value at a time.
    columns = tuple(msgspec.json.encode(values).decode() for values in zip(*rows, strict=True))
    options = {"preserve_rowcount": True}
    return connection.exec_driver_sql(_of_arrays(table, names), columns, options).rowcount


def upsert(connection: Connection, key: sa.Column[Any], rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert the rows, or replace the values of those with the same `key`."""
    statement = (
        sqlite.insert(key.table) if connection.dialect.name == "sqlite" else postgresql.insert(key.table)
    )
    changes = {name: statement.excluded[name] for name in rows[0] if name != key.name}
    connection.execute(statement.on_conflict_do_update(index_elements=[key], set_=changes), rows)


@cache
def _of_values(table: sa.Table, names: tuple[str, ...], count: int) -> str:
    row = f"({','.join('?' * len(names))})"
    return _statement(table, names, "VALUES " + ",".join([row] * count))


@cache
def _of_arrays(table: sa.Table, names: tuple[str, ...]) -> str:
    dialect = postgresql.dialect()  # type: ignore[no-untyped-call]
    kinds = {f"c{at}": table.c[name].type for at, name in enumerate(names)}
    values = (
        f"decode({text}, 'base64')"
        if isinstance(kind, sa.LargeBinary)
        else f"{text}::{kind.compile(dialect)}"
        for text, kind in kinds.items()
    )
    arrays = ", ".join(["json_array_elements_text(%s::json)"] * len(names))
    return _statement(
        table, names, f"SELECT {', '.join(values)} FROM ROWS FROM ({arrays}) AS given ({', '.join(kinds)})"
    )


def _statement(table: sa.Table, names: tuple[str, ...], rows: str) -> str:
    """The names are looked up in the schema, so that nothing else can reach the SQL."""
    columns = ", ".join(f'"{table.c[name].name}"' for name in names)
    return f'INSERT INTO "{table.name}" ({columns}) {rows} ON CONFLICT DO NOTHING'
