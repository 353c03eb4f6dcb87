"""Attempts dated in the future, which every fit leaves out.

One device with a wrong clock would move the log's end, and make all other play look long past.
"""

from datetime import datetime, timedelta

import polars as pl

FUTURE = "dated in the future"
"""The reason under which they are counted."""

_CLOCK_SLACK = timedelta(days=1)
_IS_ATTEMPT = pl.col("type") == "attempt"


def without_future(plays: pl.DataFrame, now: datetime) -> tuple[pl.DataFrame, int]:
    """A `Plays` frame without such attempts, and their number."""
    kept = plays.filter(~is_future(earliest_attempt(plays), now))
    return kept, plays.height - kept.height


def earliest_attempt(plays: pl.DataFrame) -> datetime | None:
    return plays.select(pl.col("time").filter(_IS_ATTEMPT).min()).item()


def is_future(earliest: datetime | None, now: datetime) -> pl.Expr:
    """None is, if even the log's `earliest` would be: it has a calendar of its own, or `now` is wrong."""
    limit = now + _CLOCK_SLACK
    if earliest is None or earliest > limit:
        return pl.lit(False)
    return (_IS_ATTEMPT & (pl.col("time") > limit)).fill_null(False)
