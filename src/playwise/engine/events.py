"""What a game reports, and the two shapes that models take it in: a log to fit, a history to serve."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import numpy as np
import polars as pl

from playwise.core.errors import PlaywiseError, suggest
from playwise.quests.attempts import COMPLETE, UNKNOWN, Attempts
from playwise.quests.recommender import Recommender
from playwise.sources.options import Outcome
from playwise.sources.plays import OUTCOMES, TYPES
from playwise.sources.table import EXTRA
from playwise.sources.times import TIME

_COLUMNS = pl.Schema(
    dict.fromkeys(("player_id", "quest_id"), pl.String())
    | {"time": TIME, "outcome": pl.Enum(OUTCOMES), "player_level": pl.Float64(), "type": pl.Enum(TYPES)}
    | dict.fromkeys(("event_id", "attempt_id", "offer_id", "experiment_id", "arm"), pl.String())
)
_OUTCOME_CODES = {outcome: code for code, outcome in enumerate(OUTCOMES)}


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


def history_of(events: Sequence[Event], recommender: Recommender) -> Attempts:
    """One player's events, in order of arrival, as a history.

    It equals `Recommender.histories`, whose data frames cost more than a whole request should.
    """
    log = recommender.log
    attempts = [event for event in events if event.type == "attempt"]
    time = np.array([math.nan if event.time is None else event.time.timestamp() for event in attempts])
    unknown = UNKNOWN if log.has_outcomes else COMPLETE
    aspects = [[event.aspects.get(name, math.nan) for name in log.aspects] for event in attempts]
    history = Attempts(
        quest=recommender.catalog.positions(event.quest_id or "" for event in attempts),
        outcome=np.array([_OUTCOME_CODES.get(event.outcome or "", unknown) for event in attempts], np.int8),
        time=time,
        level=np.array([event.player_level for event in attempts], np.float32),
        aspects=np.clip(aspects, -1e30, 1e30).astype(np.float32).reshape(len(attempts), len(log.aspects)),
    )
    if (untimed := np.isnan(time)).any():
        latest_above = np.fmax(np.fmax.accumulate(time), np.fmin.reduce(time))
        time = np.where(untimed, latest_above, time)
    order = np.argsort(time, kind="stable")
    return history[order[history.quest[order] >= 0]]
