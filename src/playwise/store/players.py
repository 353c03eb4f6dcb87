"""Players' internal keys, and erasure."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.store import anonymous_members, state
from playwise.store.bulk_insert import insert_new, insert_tuples
from playwise.store.database import Database, Unavailable
from playwise.store.schema import matches, players

_AT_ONCE = 10_000  # Below SQLite's limit on parameters.
_BY_DIGESTS = sa.select(players.c.digest, players.c.seq, players.c.player_id).where(
    players.c.digest.in_(sa.bindparam("digests", expanding=True))
)
_BY_ARRAY = """
    SELECT found.* FROM unnest(%b::bytea[]) AS wanted,
    LATERAL (SELECT digest, seq, player_id FROM players WHERE digest = wanted LIMIT 1) AS found
"""
"""For PostgreSQL, which would plan a long IN anew each time, and may answer it by reading every player."""


def digest(player_id: str) -> bytes:
    """The same in every database, so that erasures survive a move."""
    return hashlib.sha256(b"playwise player " + player_id.encode()).digest()[:16]


def key_of(player_id: str) -> sa.ScalarSelect[int]:
    return sa.select(players.c.seq).where(players.c.digest == digest(player_id)).scalar_subquery()


def keys_for(connection: Connection, player_ids: Iterable[str]) -> dict[str, int]:
    """The key of each player who has not been erased. New players are added."""
    wanted = {digest(player_id): player_id for player_id in set(player_ids)}
    found = _look_up(connection, list(wanted))
    # In one order on every replica, so that two batches cannot each wait for the other.
    if new := sorted(wanted.keys() - found.keys()):
        insert_new(connection, players, [{"digest": each, "player_id": wanted[each]} for each in new])
        found |= _look_up(connection, new)
    return {wanted[each]: key for each, key in found.items() if key is not None}


def insert_owned(
    connection: Connection, table: sa.Table, names: tuple[str, ...], rows: Sequence[tuple[Any, ...]]
) -> dict[str, int]:
    """Each row is a player's id and then the values of `names`. Counts the new, repeated and erased ones."""
    keys = keys_for(connection, (row[0] for row in rows))
    kept = [(keys[row[0]], *row[1:]) for row in rows if row[0] in keys]
    accepted = insert_tuples(connection, table, ("player", *names), kept)
    return {"accepted": accepted, "duplicates": len(kept) - accepted, "erased": len(rows) - len(kept)}


def is_known(connection: Connection, player_id: str) -> bool:
    return _look_up(connection, [digest(player_id)]).get(digest(player_id)) is not None


def erase(connection: Connection, erased: bytes) -> bool:
    """Remove every row of the player with this digest, and bar their id. Says whether they had any.

    The row is replaced and not blanked, so that a batch which has read the old key fails and starts again.
    """
    known, stand_ins = False, anonymous_members.stand_ins(connection, erased)
    while not insert_new(connection, players, [{"digest": erased, "player_id": None}]):
        gone = players.delete().where(players.c.digest == erased, players.c.player_id.is_not(None))
        if not connection.execute(gone).rowcount:
            break
        known = True
    if known and stand_ins:
        insert_owned(connection, matches, anonymous_members.COLUMNS, stand_ins)
    if known:
        state.bump(connection, "erasures", "matches")
    return known


def erase_now(database: Database, player_id: str) -> bool:
    known = database.write(erase, digest(player_id))
    with suppress(Unavailable):
        database.scrub()
    return known


def erased_digests(connection: Connection) -> Sequence[bytes]:
    return connection.scalars(sa.select(players.c.digest).where(players.c.player_id.is_(None))).all()


def _look_up(connection: Connection, digests: list[bytes]) -> dict[bytes, int | None]:
    if connection.dialect.name == "sqlite":
        parts = (digests[start : start + _AT_ONCE] for start in range(0, len(digests), _AT_ONCE))
        rows = [row for part in parts for row in connection.execute(_BY_DIGESTS, {"digests": part}).all()]
    else:
        rows = list(connection.exec_driver_sql(_BY_ARRAY, (digests,)).all())
    return {each: None if player_id is None else key for each, key, player_id in rows}
