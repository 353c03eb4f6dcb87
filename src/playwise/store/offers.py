"""What was offered to whom, and why. An offer is one row, so that it costs one statement."""

import json
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.engine.offers import Offer
from playwise.store.experiments import expose
from playwise.store.players import digest, insert_for_players, key_of
from playwise.store.schema import offers, players, to_json, to_micros, to_time

_VALUES = ("offer_id", "time", "experiment_id", "arm", "model_version", "request", "picks")
_FOR_KNOWN_PLAYER = (
    offers.insert()
    .from_select(
        ["player", *_VALUES],
        sa.select(players.c.seq, *(sa.bindparam(name, type_=offers.c[name].type) for name in _VALUES)).where(
            players.c.digest == sa.bindparam("digest"), players.c.player_id.is_not(None)
        ),
    )
    .execution_options(preserve_rowcount=True)
)


def row_of(offer: Offer) -> dict[str, Any]:
    request = offer.request
    asked = {
        "k": request.k,
        "player_level": request.player_level,
        "candidates": request.candidates,
        "exclude": request.exclude,
        "where": [asdict(condition) for condition in request.where],
    }
    picks = [pick.row(request.player_id) | {"explore_chance": pick.explore_chance} for pick in offer.picks]
    for pick in picks:
        del pick["player_id"]
    return {
        "offer_id": offer.offer_id,
        "time": to_micros(offer.time),
        "experiment_id": offer.experiment_id,
        "arm": offer.arm,
        "model_version": offer.model_version,
        "request": to_json(asked),
        "picks": to_json(picks),
    }


def add_for_known_player(connection: Connection, offer: Offer) -> bool:
    """The common case, in one statement. False where the player has no row yet."""
    values = row_of(offer) | {"digest": digest(offer.request.player_id)}
    return connection.execute(_FOR_KNOWN_PLAYER, values).rowcount == 1


def add(connection: Connection, offer: Offer) -> None:
    player_id = offer.request.player_id
    insert_for_players(connection, offers, [row_of(offer) | {"player_id": player_id}])
    if offer.experiment_id is not None:
        expose(connection, offer.experiment_id, player_id, offer.time)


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


def count(connection: Connection, player_id: str) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(offers.c.player == key_of(player_id))) or 0
