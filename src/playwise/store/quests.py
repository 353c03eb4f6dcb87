"""The catalog."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.sources.parse.times import TIME
from playwise.sources.tables.catalog import CATALOG_SCHEMA, FEATURE
from playwise.store import state
from playwise.store.bulk_insert import upsert
from playwise.store.frames import columns_of, json_rows
from playwise.store.schema import quests, to_json


def catalog_frame(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """As `read_catalog` reads it, from rows that have their other values under `features`."""
    fields = pl.DataFrame({name: [row.get(name) for row in rows] for name in CATALOG_SCHEMA}, CATALOG_SCHEMA)
    return fields.with_columns(columns_of([row.get("features", {}) for row in rows], FEATURE))


def put(connection: Connection, frame: pl.DataFrame) -> int:
    """Add or replace quests, and count those that were new or changed."""
    fields = json_rows(frame.select(CATALOG_SCHEMA.names()).with_columns(pl.col(TIME).dt.epoch("us")))
    features = json_rows(frame.drop(CATALOG_SCHEMA.names()), FEATURE) or [{}] * frame.height
    given = {
        row.pop("quest_id"): to_json(row | {"features": own})
        for row, own in zip(fields, features, strict=True)
    }
    state.lock(connection)
    # A game may put its whole catalog at every start, which must not make every replica rebuild its own.
    stored = definitions(connection, quests.c.quest_id.in_(given) if len(given) <= 10_000 else sa.true())
    changed = [{"quest_id": id, "definition": text} for id, text in given.items() if stored.get(id) != text]
    if changed:
        upsert(connection, quests.c.quest_id, changed)
        state.bump(connection, "catalog")
    return len(changed)


def read(connection: Connection) -> pl.DataFrame | None:
    rows = [json.loads(text) | {"quest_id": id} for id, text in definitions(connection).items()]
    return catalog_frame(rows) if rows else None


def definitions(connection: Connection, *where: sa.ColumnElement[bool]) -> dict[str, str]:
    query = sa.select(quests.c.quest_id, quests.c.definition).where(*where).order_by(quests.c.seq)
    return {row.quest_id: row.definition for row in connection.execute(query)}


def lacking(connection: Connection, quest_ids: set[str]) -> set[str]:
    """Those that the catalog does not have. Where there is no catalog, no quest is out of place."""
    found = set(connection.scalars(sa.select(quests.c.quest_id).where(quests.c.quest_id.in_(quest_ids))))
    if not found and connection.scalar(sa.select(quests.c.seq).limit(1)) is None:
        return set()
    return quest_ids - found
