"""What a game reports, and the two shapes that models take it in: a log to fit, a history to serve."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from playwise.core.clock import to_micros
from playwise.core.errors import PlaywiseError, suggest
from playwise.quests.data.attempts import COMPLETE, UNKNOWN, Attempts
from playwise.quests.recommender import Recommender
from playwise.sources.options import Outcome
from playwise.sources.parse.times import TIME
from playwise.sources.tables.plays import OUTCOMES, TYPES
from playwise.sources.tables.reader import EXTRA

_COLUMNS = pl.Schema(
    dict.fromkeys(("player_id", "quest_id"), pl.String())
    | {"time": TIME, "outcome": pl.Enum(OUTCOMES), "player_level": pl.Float64(), "type": pl.Enum(TYPES)}
    | dict.fromkeys(("event_id", "attempt_id", "offer_id", "experiment_id", "arm"), pl.String())
)
_OUTCOME_CODES: dict[str | None, int] = {outcome: code for code, outcome in enumerate(OUTCOMES)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A row of a play log."""

    event_id: str
    player_id: str
    type: Literal["attempt", "start", "activity"] = "attempt"
    quest_id: str | None = None
    time: datetime | None = None
    outcome: Outcome | None = None
    player_level: float | None = None
    attempt_id: str | None = None
    offer_id: str | None = None
    experiment_id: str | None = None
    arm: str | None = None
    aspects: Mapping[str, float] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    """Kept, and never trained on."""

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise PlaywiseError(f'Event "{self.event_id}": {fault[0]}.', fault[1])

    def _fault(self) -> tuple[str, str] | None:
        if not (self.event_id and self.player_id):
            return "event_id or player_id is blank", "Give both."
        if self.type not in TYPES:
            return f'there is no type "{self.type}"', suggest(self.type, TYPES)
        if self.outcome is not None and self.outcome not in OUTCOMES:
            return f'there is no outcome "{self.outcome}"', suggest(self.outcome, OUTCOMES)
        if not self.quest_id and self.type != "activity":
            return "quest_id is blank", "Fill it in, or give the event the type activity."
        if self.time is not None and self.time.utcoffset() is None:
            return "its time has no zone", "Give the time in UTC or with its offset."
        if not all(map(math.isfinite, (self.player_level or 0, *self.aspects.values()))):
            return "its level or an aspect is not a finite number", "Leave out a value that is not known."
        return None


def plays_frame(events: Sequence[Event]) -> pl.DataFrame:
    """The events as `sources.plays` would read them, without their context."""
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
    """It equals `Recommender.histories`, whose data frames cost more than a whole request should."""
    if events.types.count("attempt") < len(events.types):
        is_attempt = [kind == "attempt" for kind in events.types]
        events = EventHistory._make(list(compress(column, is_attempt)) for column in events)
    log, count = recommender.log, len(events.types)
    codes = _OUTCOME_CODES | {None: UNKNOWN if log.has_outcomes else COMPLETE}
    aspects = np.array([values.get(name, math.nan) for values in events.aspects for name in log.aspects])
    history = Attempts(
        quest=recommender.catalog.positions(events.quest_ids),
        outcome=np.array([codes[outcome] for outcome in events.outcomes], np.int8),
        time=np.array(events.times, float) / 1e6,
        level=np.array(events.levels, np.float32),
        aspects=np.minimum(np.maximum(aspects, -1e30), 1e30)
        .astype(np.float32)
        .reshape(count, len(log.aspects)),
    )
    time = history.time
    if None in events.times:
        latest_above = np.fmax(np.fmax.accumulate(time), np.fmin.reduce(time))
        time = np.where(np.isnan(time), latest_above, time)
    order = time.argsort(kind="stable")
    return history[order[history.quest.take(order) >= 0]]
