"""The events that only show that a player was there, of which few need keeping."""

from datetime import timedelta

import polars as pl

from playwise.sources.clocks import ARRIVED

_TEXTS = ("player_id", "device", "experiment_id", "arm")
_GROUP = (*_TEXTS, ARRIVED)
_LONGEST_INTERVAL = timedelta(minutes=30)


class Activity:
    """Each player's first and last event in every interval of the clock.

    That keeps the days on which they came, wherever a day begins, and every pause longer than an interval.
    """

    def __init__(self, session_gap: timedelta) -> None:
        self._micros = max(min(session_gap, _LONGEST_INTERVAL) // timedelta(microseconds=1), 1)
        self._parts: list[pl.DataFrame] = []

    def add(self, events: pl.DataFrame) -> None:
        interval = pl.col("time").dt.epoch("us") // self._micros
        group = pl.col(_TEXTS).cast(pl.Categorical)
        rows = events.select(group, ARRIVED, interval=interval, first="time", last="time")
        self._parts.append(_thinned(rows))
        # In an export that is in no order, an interval is spread over many batches.
        if sum(part.height for part in self._parts[1:]) > max(self._parts[0].height, 200_000):
            self._parts = [_thinned(pl.concat(self._parts))]

    def rows(self) -> pl.DataFrame:
        intervals = _thinned(pl.concat(self._parts))
        lasts = intervals.filter(pl.col("last") > pl.col("first"))
        return pl.concat([intervals.select(*_GROUP, time="first"), lasts.select(*_GROUP, time="last")])


def _thinned(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by(*_GROUP, "interval", maintain_order=True).agg(pl.min("first"), pl.max("last"))
