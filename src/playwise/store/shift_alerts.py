"""Alerts about refits that changed a model's picks sharply. One outlasts later refits, so that it is seen."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from playwise.store import state
from playwise.store.schema import to_micros

_LASTS = timedelta(days=3)


class ShiftAlert(NamedTuple):
    key: str
    before: str
    """The version that served until then. It is kept for as long as the alert stands."""
    time: int
    text: str


def standing(connection: Connection, now: datetime) -> list[ShiftAlert]:
    """The oldest first."""
    return [alert for alert in _stored(connection) if alert.time > to_micros(now - _LASTS)]


def add(connection: Connection, key: str, before: str, text: str, now: datetime) -> None:
    """A model keeps its first alert and its latest."""
    state.lock(connection)
    alerts = standing(connection, now)
    outdated = [alert for alert in alerts if alert.key == key][1:]
    kept = [alert for alert in alerts if alert not in outdated]
    state.put_document(connection, "shift_alerts", [*kept, ShiftAlert(key, before, to_micros(now), text)])


def dismiss(connection: Connection, key: str) -> None:
    state.lock(connection)
    keep_only(connection, {alert.key for alert in _stored(connection)} - {key})


def keep_only(connection: Connection, keys: Collection[str]) -> None:
    kept = [alert for alert in _stored(connection) if alert.key in keys]
    state.put_document(connection, "shift_alerts", kept)


def _stored(connection: Connection) -> list[ShiftAlert]:
    return [ShiftAlert(*values) for values in state.document(connection, "shift_alerts") or []]
