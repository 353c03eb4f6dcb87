"""Matches, a row per player and match, with the game file and the weapons that describe them."""

import json
from collections import Counter, defaultdict
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.tables import MatchTables
from playwise.sources.parse.times import TIME
from playwise.store import state
from playwise.store.frames import columns_of, json_rows, read_frame, write_frame
from playwise.store.players import key_of
from playwise.store.schema import matches, to_json, to_time

FIELDS = pl.Schema(
    dict.fromkeys(("match_id", "team", "player_id"), pl.String()) | {"win": pl.Boolean(), "time": TIME}
)
_KILLS = pl.Schema(
    {"match_id": pl.String(), "player_id": pl.String(), "weapon": pl.String(), "kills": pl.Float64()}
)


def add(connection: Connection, tables: MatchTables) -> Counter[str]:
    """A player's row for a match counts once."""
    frame = tables.matches if "time" in tables.matches else tables.matches.with_columns(time=None)
    kills = defaultdict[tuple[str, str], list[object]](list)
    if tables.weapon_kills is not None:
        for match_id, player_id, *used in tables.weapon_kills.select(_KILLS.names()).iter_rows():
            kills[match_id, player_id].append(used)
    if tables.weapons is not None:
        put_description(connection, "weapons", tables.weapons.to_dicts())
    keys = frame.select("match_id", "player_id").iter_rows()
    details = json_rows(frame.drop(FIELDS.names())) or [{}] * frame.height
    weapon_kills = [to_json(kills[key]) if key in kills else None for key in keys]
    rows = frame.select(FIELDS.names()).with_columns(
        details=pl.Series([to_json(row) for row in details], dtype=pl.String),
        weapon_kills=pl.Series(weapon_kills, dtype=pl.String),
    )
    return add_stored(connection, rows)


def add_stored(connection: Connection, rows: pl.DataFrame) -> Counter[str]:
    counts = write_frame(connection, matches, rows)
    if counts["accepted"]:
        state.bump(connection, "matches")
    return counts


def put_description(connection: Connection, name: state.Document, value: object) -> None:
    """Replace the game file or the weapons."""
    state.put_document(connection, name, value)
    state.bump(connection, "matches")


def game(connection: Connection) -> GameSpec | None:
    stored = state.document(connection, "game")
    return stored and GameSpec.model_validate(stored)


def count(connection: Connection, player_id: str) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(matches.c.player == key_of(player_id))) or 0


def of_player(connection: Connection, player_id: str, skip: int, limit: int) -> list[dict[str, Any]]:
    """Their rows with the details spread out, the newest first."""
    own = matches.select().where(matches.c.player == key_of(player_id))
    rows = connection.execute(
        own.order_by(matches.c.time.desc().nulls_last(), matches.c.seq.desc()).offset(skip).limit(limit)
    )
    return [
        json.loads(row.details)
        | {"match_id": row.match_id, "team": row.team, "win": row.win}
        | {"time": None if row.time is None else to_time(row.time)}
        for row in rows
    ]


def read(connection: Connection) -> MatchTables:
    rows, weapons = read_frame(connection, matches), state.document(connection, "weapons")
    kills = []
    for match_id, player_id, text in rows.select("match_id", "player_id", "weapon_kills").drop_nulls().rows():
        kills += [(match_id, player_id, *used) for used in json.loads(text)]
    return MatchTables(
        rows.select(FIELDS.names()).with_columns(columns_of(list(map(json.loads, rows["details"])))),
        pl.DataFrame(kills, _KILLS, orient="row") if kills else None,
        pl.DataFrame(weapons, dict.fromkeys(weapons[0], pl.String)) if weapons else None,
    )
