"""Which rows of an import the database already has under another id, such as those that arrived live."""

from datetime import timedelta

import polars as pl
import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.sources.parse.times import TIME
from playwise.store.arrivals import DEVICE_TIME
from playwise.store.frames import read_frame
from playwise.store.schema import events, to_micros

_ID = pl.col("event_id")
_ORIGIN = _ID.str.extract(r"^(import|export)-(?:[0-9a-f]{8}-)?[0-9a-f]{24}$").fill_null("game")
"""Who made the id. Two ids from one origin are two events."""
_TOKEN_PREFIX = r"^[0-9a-f]{16}:"
# An export may have whole seconds where the game sent milliseconds.
_CONTENT = ("player_id", "quest_id", "type", "outcome", "revenue", "second")


def is_stored_already(connection: Connection, new: pl.DataFrame) -> pl.Series:
    """Marks such rows of `new`, which all have ids. Each stored event stands for one of them at most."""
    if new.is_empty():
        return pl.Series(dtype=pl.Boolean)
    stored, rows = _stored_near(connection, new["time"]), _comparable(new).with_row_index("row")
    found = pl.repeat(False, new.height, eager=True)
    if stored.is_empty():
        return found
    same = rows.join(stored, on=["player_id", "event_id"], how="semi")
    found.scatter(same["row"], True)
    stored = stored.join(same, on=["player_id", "event_id"], how="anti")
    nth = pl.int_range(pl.len()).over(_CONTENT).alias("nth")
    for (origin,), own in rows.filter(~found).partition_by("origin", as_dict=True).items():
        others = stored.filter(pl.col("origin") != origin).with_columns(nth)
        alike = own.with_columns(nth).join(others, on=[*_CONTENT, "nth"], how="semi", nulls_equal=True)
        found.scatter(alike["row"], True)
    return found


def _stored_near(connection: Connection, times: pl.Series) -> pl.DataFrame:
    """The stored events that may be among rows with these times, each with the time that it came with."""
    near: list[sa.ColumnElement[bool]] = [events.c.time.is_(None)] if times.has_nulls() else []
    if times.count():
        first, last = times.to_frame().select(first=pl.min("time"), last=pl.max("time")).row(0)
        margin = timedelta(seconds=1)
        near.append(events.c.time.between(to_micros(first - margin), to_micros(last + margin)))
    is_redated = sa.func.coalesce(events.c.context, "").contains(f'"{DEVICE_TIME}":')
    plain = read_frame(connection, events, sa.or_(*near), ~is_redated, without=["aspects", "context"])
    redated = read_frame(connection, events, is_redated, without=["aspects"])
    sent = pl.col("context").str.json_path_match(f"$.{DEVICE_TIME}")
    sent = sent.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False).cast(TIME)
    return pl.concat([_comparable(plain), _comparable(redated.with_columns(time=pl.coalesce(sent, "time")))])


def _comparable(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        pl.col("player_id", "quest_id", "type", "outcome").cast(pl.String),
        "revenue",
        _ID.str.replace(_TOKEN_PREFIX, ""),
        second=pl.col("time").dt.epoch("s"),
        origin=_ORIGIN,
    )
