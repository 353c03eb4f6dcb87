"""What was offered to whom, and why. An offer is one row."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.engine.offers import Offer
from playwise.sources.tables.offers import OFFER_ROWS, from_stored
from playwise.store.experiments import expose
from playwise.store.frames import read_frame
from playwise.store.players import insert_owned, key_of
from playwise.store.schema import offers, plain_json, to_micros, to_time

_COLUMNS = ("offer_id", "time", "experiment_id", "arm", "model_version", "request", "picks")
_SLICE = 10_000


def add(connection: Connection, given: Sequence[Offer]) -> None:
    insert_owned(connection, offers, _COLUMNS, list(map(_row, given)))
    for offer in given:
        if offer.exposes:
            expose(connection, offer.exposes, offer.request.player_id, offer.time, offer.request.context)


def _row(offer: Offer) -> tuple[Any, ...]:
    request = offer.request
    asked = {
        "k": request.k,
        "player_level": request.player_level,
        "candidates": request.candidates,
        "exclude": request.exclude,
        "where": request.where,
        "history_position": offer.history_position,
        "catalog_revision": offer.catalog_revision,
    }
    picks = [pick.row(request.player_id) for pick in offer.picks]
    for row, pick in zip(picks, offer.picks, strict=True):
        del row["player_id"]
        row["explore_chance"] = pick.explore_chance
    place = offer.experiment_id, offer.arm, offer.model_version
    return (
        request.player_id,
        offer.offer_id,
        to_micros(offer.time),
        *place,
        plain_json(asked),
        plain_json(picks),
    )


def of_player(connection: Connection, player_id: str, skip: int, limit: int) -> list[dict[str, Any]]:
    """The newest first."""
    query = sa.select(offers).where(offers.c.player == key_of(player_id)).order_by(offers.c.seq.desc())
    rows = connection.execute(query.offset(skip).limit(limit))
    return [
        {
            **row._asdict(),
            "time": to_time(row.time),
            "request": json.loads(row.request),
            "picks": json.loads(row.picks),
        }
        for row in rows
    ]


def latest(connection: Connection, most: int, *, with_requests: bool = False) -> pl.DataFrame:
    """As `OFFER_ROWS`. They are decoded a slice at a time, since their JSON is many times that size."""
    last = connection.scalar(sa.select(sa.func.max(offers.c.seq))) or 0
    parts, without = [pl.DataFrame(schema=OFFER_ROWS)], () if with_requests else ["request"]
    for before in range(max(last - most, 0), last, _SLICE):
        own = offers.c.seq.between(before + 1, before + _SLICE)
        parts.append(from_stored(read_frame(connection, offers, own, without=without)))
    return pl.concat(parts)


def count(connection: Connection, player_id: str) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(offers.c.player == key_of(player_id))) or 0
