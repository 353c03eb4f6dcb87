"""Events as rows, as one player's history, and as the whole log."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.engine.events import Event, plays_frame
from playwise.sources.table import EXTRA
from playwise.store import starts
from playwise.store.frames import read_frame
from playwise.store.players import insert_for_players
from playwise.store.schema import events, to_json, to_micros, to_time

MOST_ASPECTS = 64
"""The log has a column for each, so a client that invents names must not be able to fill the memory."""

_OF_PLAYER = sa.select(events).where(events.c.player == sa.bindparam("player")).order_by(events.c.seq)
_JSON_NAME = r'"(?:[^"\\]|\\.)*"'


def row_of(event: Any, received_at: int) -> dict[str, Any]:
    """`event` is an `Event`, or anything with its fields."""
    return {
        "event_id": event.event_id,
        "player_id": event.player_id,
        "type": event.type,
        "time": to_micros(event.time),
        "received_at": received_at,
        "player_level": event.player_level,
        "quest_id": event.quest_id,
        "outcome": event.outcome,
        "attempt_id": event.attempt_id,
        "offer_id": event.offer_id,
        "experiment_id": event.experiment_id,
        "arm": event.arm,
        "aspects": to_json(dict(event.aspects)) if event.aspects else None,
        "context": to_json(dict(event.context)) if event.context else None,
    }


def add(connection: Connection, batch: Sequence[Any], received_at: datetime) -> dict[str, int]:
    arrival = to_micros(received_at)
    return insert_for_players(connection, events, [row_of(event, arrival) for event in batch])


def history(
    connection: Connection, player: int, player_id: str, overdue: datetime
) -> list[tuple[Event, int]]:
    """The player's events with their times of arrival; then an abandon for each start before `overdue`."""
    rows = connection.execute(_OF_PLAYER, {"player": player}).all()
    found = [(_event(row, player_id), row.received_at) for row in rows]
    if not any(event.type == "start" for event, _ in found):
        return found
    steps = {
        at: starts.Step(_moment(row), at, row.type == "start", player, row.quest_id, row.attempt_id)
        for at, row in enumerate(rows)
        if row.type != "activity"
    }
    for at in starts.unended(steps.values()):
        start, arrival = found[at]
        if min(steps[at].moment, arrival) < to_micros(overdue):
            ended = replace(start, event_id=start.event_id + starts.SUFFIX, type="attempt", outcome="abandon")
            found.append((ended, arrival))
    return found


def plays(connection: Connection, overdue: datetime) -> pl.DataFrame:
    """Everyone's `history`, as `plays_frame` gives it."""
    stored = read_frame(connection, events, without=["context"])
    rows, fields = pl.concat([stored, _abandons(stored, overdue)]), plays_frame([]).schema
    return rows.select(fields.names()).cast(fields).with_columns(_aspects(rows["aspects"]))


def _event(row: sa.Row[*tuple[Any, ...]], player_id: str) -> Event:
    # By position, which costs a tenth of asking each row for each name.
    (
        _,
        event_id,
        _,
        kind,
        time,
        _,
        level,
        quest,
        outcome,
        attempt,
        offer,
        experiment,
        arm,
        aspects,
        context,
    ) = row
    return Event(
        event_id=event_id,
        player_id=player_id,
        type=kind,
        quest_id=quest,
        time=to_time(time),
        outcome=outcome,
        player_level=level,
        attempt_id=attempt,
        offer_id=offer,
        experiment_id=experiment,
        arm=arm,
        aspects=json.loads(aspects) if aspects else {},
        context=json.loads(context) if context else {},
    )


def _moment(row: sa.Row[*tuple[Any, ...]]) -> int:
    return row.received_at if row.time is None else row.time


def _abandons(stored: pl.DataFrame, overdue: datetime) -> pl.DataFrame:
    is_start = pl.col("type") == "start"
    steps = (
        stored.with_row_index("row")
        .filter(is_start.any().over("player_id"), pl.col("type") != "activity")
        .select(
            pl.coalesce("time", "received_at").dt.epoch("us"),
            "row",
            is_start,
            "player_id",
            "quest_id",
            "attempt_id",
        )
    )
    left = stored[pl.Series(starts.unended(map(starts.Step._make, steps.iter_rows())), dtype=pl.UInt32)]
    return left.filter(pl.min_horizontal("time", "received_at") < overdue).with_columns(
        pl.col("event_id") + starts.SUFFIX, type=pl.lit("attempt"), outcome=pl.lit("abandon")
    )


def _aspects(texts: pl.Series) -> list[pl.Series]:
    """The commonest aspects as columns, in order of first appearance."""
    counts = pl.concat(
        part.str.extract_all(_JSON_NAME)
        .explode()
        .drop_nulls()
        .to_frame("name")
        .group_by("name", maintain_order=True)
        .len()
        for part in (texts.slice(start, 100_000) for start in range(0, len(texts) + 1, 100_000))
    )
    counts = counts.group_by("name", maintain_order=True).sum()
    common = counts.filter(pl.col("len").rank("ordinal", descending=True) <= MOST_ASPECTS)
    if common.is_empty():
        return []
    decoded = texts.str.json_decode(pl.Struct(dict.fromkeys(map(json.loads, common["name"]), pl.Float64)))
    return [column.alias(EXTRA + column.name) for column in decoded.struct.unnest()]
