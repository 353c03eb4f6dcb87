"""Converts between datetimes and whole microseconds since 1970 in UTC."""

from datetime import UTC, datetime, timedelta
from typing import overload

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


@overload
def to_micros(time: datetime) -> int: ...
@overload
def to_micros(time: datetime | None) -> int | None: ...
def to_micros(time: datetime | None) -> int | None:
    return None if time is None else (time - _EPOCH) // _MICROSECOND


@overload
def to_time(micros: int) -> datetime: ...
@overload
def to_time(micros: int | None) -> datetime | None: ...
def to_time(micros: int | None) -> datetime | None:
    return None if micros is None else _EPOCH + micros * _MICROSECOND
