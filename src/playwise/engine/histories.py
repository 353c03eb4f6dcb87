"""Events in the two shapes that models take them in: a frame to fit on, and one player's history to serve."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from playwise.core.clock import to_micros
from playwise.core.events import EVENT_FIELDS, OUTCOMES, Event
from playwise.quests.data.attempts import UNKNOWN, Attempts
from playwise.quests.recommender import Recommender
from playwise.sources.parse.times import TIME
from playwise.sources.tables.reader import EXTRA

_TYPES = {"text": pl.String(), "number": pl.Float64(), "time": TIME}
_COLUMNS = pl.Schema({each.name: _TYPES.get(each.kind) or pl.Enum(each.choices) for each in EVENT_FIELDS})
_OUTCOME_CODES = {None: UNKNOWN} | {outcome: code for code, outcome in enumerate(OUTCOMES)}


def plays_frame(events: Sequence[Event]) -> pl.DataFrame:
    """The events as `read_plays` would read them, without their context."""
    fields = pl.DataFrame({name: [getattr(event, name) for event in events] for name in _COLUMNS}, _COLUMNS)
    aspects = dict.fromkeys(name for event in events for name in event.aspects)
    return fields.with_columns(
        pl.Series(EXTRA + name, [event.aspects.get(name) for event in events], pl.Float64) for name in aspects
    )


class EventHistory(NamedTuple):
    """What a request needs of one player's events: a column for each field, in order of arrival."""

    types: Sequence[str] = ()
    quest_ids: Sequence[str | None] = ()
    times: Sequence[int | None] = ()
    """Microseconds since 1970."""
    outcomes: Sequence[str | None] = ()
    levels: Sequence[float | None] = ()
    aspects: Sequence[Mapping[str, float]] = ()

    @classmethod
    def of(cls, events: Iterable[Event]) -> "EventHistory":
        rows = ((e.type, e.quest_id, to_micros(e.time), e.outcome, e.player_level, e.aspects) for e in events)
        return cls(*zip(*rows, strict=True))


def history_of(events: EventHistory, recommender: Recommender) -> Attempts:
    """It makes no data frame, which would cost more than a whole request should."""
    if events.types.count("attempt") < len(events.types):
        is_attempt = [kind == "attempt" for kind in events.types]
        events = EventHistory._make(list(compress(column, is_attempt)) for column in events)
    log = recommender.log
    aspects = np.array([values.get(name, math.nan) for values in events.aspects for name in log.aspects])
    attempts = Attempts.of(
        quest=recommender.catalog.positions(events.quest_ids),
        outcome=[_OUTCOME_CODES[outcome] for outcome in events.outcomes],
        time=np.array(events.times, float) / 1e6,
        level=events.levels,
        aspects=aspects.reshape(len(events.types), len(log.aspects)),
        has_outcomes=log.has_outcomes,
    )
    return attempts.as_history()
