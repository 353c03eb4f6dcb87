"""A table of sign-ups beside one of logins. Retention is wrong for the days that the logins do not cover."""

from datetime import datetime, timedelta

import polars as pl

from playwise.core.notes import warn
from playwise.sources.tables.column_guesses import JOINING_WORDS
from playwise.sources.tables.fields import words
from playwise.sources.tables.reader import Part

_SLACK = timedelta(days=2)


class SignUps:
    """Sees each file of a log as it is read."""

    def __init__(self) -> None:
        self._joined: list[pl.Series] = []
        self._login_ends: list[datetime] = []

    def see(self, part: Part) -> None:
        if not (times := part.frame["time"].drop_nulls()).len():
            return
        if JOINING_WORDS.isdisjoint(words(part.mapping["time"])):
            self._login_ends += times.to_frame().select(first=pl.min("time"), last=pl.max("time")).row(0)
        else:
            self._joined.append(times)

    def warn_if_uncovered(self) -> None:
        if not self._joined:
            return
        if not self._login_ends:
            text = "The times look like those of sign-ups, which show no return. Give the logins too."
            warn(text)
            return
        first, last = min(self._login_ends), max(self._login_ends)
        if outside := int((~pl.concat(self._joined).is_between(first - _SLACK, last + _SLACK)).sum()):
            text = (
                f"The logins go from {first:%Y-%m-%d} to {last:%Y-%m-%d}, and {outside:,} sign-ups lie "
                "outside that. Those players count as never returning, so export both for the same days."
            )
            warn(text)
