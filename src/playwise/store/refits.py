"""The queue and the record of refits. One runs at a time, under a lease that its replica keeps renewing."""

from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from playwise.store import state
from playwise.store.database import Missing
from playwise.store.schema import fits, refits, to_micros, to_time

Status = Literal["done", "failed"]

LEASE = timedelta(seconds=30)
_KEPT = 200
_REPAIR, _REPAIRS_AN_HOUR = "damaged model", 3
_RUNNING, _QUEUED = refits.c.status == "running", refits.c.status == "queued"


def request(connection: Connection, cause: str, now: datetime, *, cold: bool = False) -> int:
    """Queue a refit, or join the one that is queued. One that is running has already read its data."""
    state.lock(connection)
    queued = connection.scalar(
        refits.update().where(_QUEUED).values(cold=refits.c.cold | cold).returning(refits.c.seq)
    )
    if queued is not None:
        return queued
    new = refits.insert().values(status="queued", cause=cause, cold=cold, requested_at=to_micros(now))
    number: int = connection.execute(new.returning(refits.c.seq)).scalar_one()
    connection.execute(refits.delete().where(refits.c.seq <= number - _KEPT))
    return number


def request_repair(connection: Connection, now: datetime) -> None:
    """Queue a refit for a damaged model, but not without end if every new one is damaged too."""
    recent = refits.c.cause == _REPAIR, refits.c.requested_at > to_micros(now - timedelta(hours=1))
    if len(latest(connection, _REPAIRS_AN_HOUR, *recent)) < _REPAIRS_AN_HOUR:
        request(connection, _REPAIR, now)


def is_due(connection: Connection, replica: str, now: datetime, every: timedelta | None) -> bool:
    """Whether `claim` has anything to do. At first, the schedule counts from the first start."""
    last = connection.execute(sa.select(refits).order_by(refits.c.seq.desc()).limit(2)).all()
    for row in last:
        if row.status == "running":
            return row.replica == replica or to_time(row.alive_at) < now - LEASE
    if last and last[0].status == "queued":
        return True
    since = last[0].started_at if last else state.document(connection, "first_start")
    return every is not None and to_time(since) + every <= now


def claim(
    connection: Connection, replica: str, now: datetime, every: timedelta | None
) -> dict[str, Any] | None:
    """The refit that this replica is to run now. It asks only while it is running none."""
    state.lock(connection)
    if not is_due(connection, replica, now, every):
        return None
    if (lost := connection.scalar(sa.select(refits.c.seq).where(_RUNNING))) is not None:
        give_up(connection, lost, now)
        return claim(connection, replica, now, every)
    number = request(connection, "schedule", now)
    moment = to_micros(now)
    started = {"status": "running", "replica": replica, "started_at": moment, "alive_at": moment}
    connection.execute(refits.update().where(refits.c.seq == number).values(started))
    return read(connection, number)


def give_up(
    connection: Connection, number: int, now: datetime, why: str = "Its replica stopped before it ended."
) -> None:
    """It was cut short from outside. It is tried once more, and no more in case it is what kills replicas."""
    if fail(connection, number, why, now) and (refit := read(connection, number))["cause"] != "retry":
        request(connection, "retry", now, cold=refit["cold"])


def fail(connection: Connection, number: int, why: str, now: datetime) -> bool:
    """False if it had already swapped its fits in, and so ends as it said then, or had already ended."""
    state.lock(connection)
    finish_after_swap(connection, number, now)
    if read(connection, number)["status"] != "running":
        return False
    finish(connection, number, "failed", f"{why} No model was changed.", now)
    return True


def record_swap(connection: Connection, number: int, status: Status, message: str | None) -> None:
    """In the swap's transaction, so that the record is true however the refit ends after that."""
    state.put_document(connection, "last_swap", {"refit": number, "status": status, "message": message})


def finish_after_swap(connection: Connection, number: int, now: datetime) -> None:
    if (swap := state.document(connection, "last_swap")) and swap["refit"] == number:
        finish(connection, number, swap["status"], swap["message"], now)


def renew(connection: Connection, number: int, now: datetime) -> bool:
    """False once the refit has ended, or has been given up for lost."""
    running = refits.update().where(refits.c.seq == number, _RUNNING)
    return connection.execute(running.values(alive_at=to_micros(now))).rowcount == 1


def finish(connection: Connection, number: int, status: Status, message: str | None, now: datetime) -> None:
    """A refit that has already ended is left as it is."""
    state.lock(connection)
    running = refits.update().where(refits.c.seq == number, _RUNNING)
    if connection.execute(
        running.values(status=status, message=message, finished_at=to_micros(now))
    ).rowcount:
        connection.execute(fits.delete().where(fits.c.status.in_(["staged", "retired"])))


def read(connection: Connection, number: int) -> dict[str, Any]:
    if not (found := latest(connection, 1, refits.c.seq == number)):
        raise Missing(f"There is no refit {number}.", f"The last {_KEPT} are kept.")
    return found[0]


def latest(connection: Connection, limit: int, *where: sa.ColumnElement[bool]) -> list[dict[str, Any]]:
    rows = connection.execute(sa.select(refits).where(*where).order_by(refits.c.seq.desc()).limit(limit))
    return [
        {"id": row.seq, "status": row.status, "cause": row.cause, "cold": row.cold, "message": row.message}
        | {name: to_time(getattr(row, name)) for name in ("requested_at", "started_at", "finished_at")}
        for row in rows
    ]


def last_ended(connection: Connection) -> dict[str, Any] | None:
    return next(iter(latest(connection, 1, refits.c.finished_at.is_not(None))), None)
