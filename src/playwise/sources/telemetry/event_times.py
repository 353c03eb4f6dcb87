"""An export's times: the device's own, in UTC, and held against the vendor's time of arrival."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime

import polars as pl

from playwise.sources import clocks
from playwise.sources.parse.numbers import AmbiguousCell
from playwise.sources.parse.times import TIME
from playwise.sources.tables.fields import key
from playwise.sources.telemetry.event_names import Vocabulary
from playwise.sources.telemetry.parameters import converted

STATED = "stated_time"
"""The time as the export writes it, which a redelivery keeps. Events' ids are made from it."""

_PLAUSIBLE = (datetime(2000, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC))


class EventTimes:
    """For one export, a batch at a time."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._settings = vocabulary, vocabulary.options.settings
        self._lead_of_local = 0
        """How many more events fit their arrival as local times than as UTC."""
        self.redated = 0

    def add_to(
        self, events: pl.DataFrame, shared: Mapping[str, pl.Series], place: Callable[[int], str]
    ) -> pl.DataFrame:
        """`events` with `time`, `STATED` and `clocks.ARRIVED`. `shared` has their cells by key."""
        vendor = self._vocabulary.vendor
        stated = self._first_of(self._vocabulary.times, shared, events.height, place)
        arrival = self._first_of(vendor.arrivals, shared, events.height, place)
        time = stated
        # A column or a zone that the user names is taken as they say.
        is_default = "time" not in self._vocabulary.named and self._settings.timezone == "UTC"
        if is_default and vendor.zone and key(vendor.zone) in shared:
            names_zone = shared[key(vendor.times[0])].str.contains(r"\d:\d\d.*([-+]\d\d:?\d\d)$")
            time = self._in_utc(
                stated, shared[key(vendor.zone)].set(names_zone.fill_null(False), None), arrival
            )
        if self._settings.clocks == "trust":
            arrival = arrival.clear(len(arrival))
        events, count = clocks.redated(
            events.with_columns(stated.alias(STATED), time=time, received_at=arrival)
        )
        self.redated += count
        return events

    def _first_of(
        self, names: Iterable[str], shared: Mapping[str, pl.Series], height: int, place: Callable[[int], str]
    ) -> pl.Series:
        time = pl.repeat(None, height, dtype=TIME, eager=True)
        for name in names:
            if key(name) in shared and time.has_nulls():
                try:
                    read = converted(shared[key(name)], self._vocabulary.log_fields["time"], self._settings)
                except AmbiguousCell as ambiguous:
                    raise ambiguous.question(shared[key(name)], place) from None
                time = time.fill_null(read.set(~read.is_between(*_PLAUSIBLE).fill_null(True), None))
        return time

    def _in_utc(self, stated: pl.Series, offsets: pl.Series, arrival: pl.Series) -> pl.Series:
        """Less the offset, such as +0900, unless the arrivals show that a query has taken it off already."""
        parts = offsets.str.extract_groups(
            r"^(?<sign>[-+])(?<hours>\d\d):?(?<minutes>\d\d)?$"
        ).struct.unnest()
        minutes = 60 * pl.col("hours").cast(pl.Int64) + pl.col("minutes").cast(pl.Int64).fill_null(0)
        signed = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes).fill_null(0)
        shifted = stated - parts.select(pl.duration(minutes=signed)).to_series()
        as_local, as_utc = (int(((arrival - each).abs() < clocks.EARLY).sum()) for each in (shifted, stated))
        self._lead_of_local += as_local - as_utc
        return shifted if self._lead_of_local >= 0 else stated
