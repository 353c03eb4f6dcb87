"""What takes an erased player's place in their matches, so that their teammates are still a team."""

import json
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.coaching.data.teams import anonymous_id, is_anonymous, team_id
from playwise.store.schema import matches, players, to_json

COLUMNS = ("match_id", "team", "win", "time", "details")
_OF_THE_SIDE = ("team_name", "mode", "map", "patch", "simulated")


def stand_ins(connection: Connection, erased: bytes) -> list[tuple[Any, ...]]:
    """A player id and `COLUMNS` for each match that the player with this digest had teammates in.

    Nothing of the player's is kept: a row is copied from a teammate's, with only what the side shares.
    Each roster gets its own stand-in, so that the player cannot be followed from team to team.
    """
    found = connection.execute(
        sa.select(players.c.seq, players.c.player_id).where(players.c.digest == erased)
    )
    key, player_id = found.first() or (None, None)
    if player_id is None or is_anonymous(player_id):
        return []
    own = sa.select(matches.c.match_id, matches.c.team).where(matches.c.player == key)
    if connection.execute(own.limit(1)).first() is None:  # Spares the scan below.
        return []
    teammates = (
        sa.select(players.c.player_id, *(matches.c[name] for name in COLUMNS))
        .join_from(matches, players)
        .where(sa.tuple_(matches.c.match_id, matches.c.team).in_(own), matches.c.player != key)
        .order_by(matches.c.seq)
    )
    sides = defaultdict(list)
    for row in connection.execute(teammates):
        sides[row.match_id].append(row)
    rows = []
    for side in sides.values():
        roster, model = team_id([player_id, *(row.player_id for row in side)]), side[0]
        details = {name: value for name, value in json.loads(model.details).items() if name in _OF_THE_SIDE}
        shared = (model.match_id, model.team, model.win, model.time)
        rows.append((anonymous_id(roster, erased), *shared, to_json(details | {"player_name": "Anonymous"})))
    return rows
