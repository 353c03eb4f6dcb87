"""The event schema, declared once. The readers, the database's table and the HTTP body are derived from it.

To add a field, add a line to `Event`. The database then needs a migration, and exports a new version in
`store/export_schemas.py`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args, get_origin

from playwise.core.errors import PlaywiseError, suggest

Outcome: TypeAlias = Literal["complete", "fail", "abandon"]
EventType: TypeAlias = Literal["attempt", "start", "activity", "purchase"]
OUTCOMES: tuple[str, ...] = get_args(Outcome)
TYPES: tuple[str, ...] = get_args(EventType)
QUEST_TYPES = ("attempt", "start")
"""The types of event that are about a quest, and must name one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A row of a play log. An annotation's text is the field's description in the OpenAPI document."""

    player_id: str
    quest_id: Annotated[str | None, "Required for an attempt or a start."] = None
    time: Annotated[datetime | None, "When it happened. Without one it cannot count for retention."] = None
    outcome: Outcome | None = None
    player_level: float | None = None
    type: EventType = "attempt"
    event_id: Annotated[str, "Unique in the game. Sending it again changes nothing."]
    attempt_id: Annotated[str | None, "Pairs a start with the attempt that ends it."] = None
    offer_id: str | None = None
    experiment_id: str | None = None
    arm: str | None = None
    revenue: Annotated[float | None, "Real money, in whole units such as 4.99. A refund is negative."] = None
    currency: Annotated[str | None, "Of the revenue, as a code such as EUR."] = None
    aspects: Mapping[str, float] = field(default_factory=dict)
    """The game's own numbers, which models train on."""
    context: Mapping[str, Any] = field(default_factory=dict)
    """Kept, and never trained on."""

    def __post_init__(self) -> None:
        if problem := self._problem():
            cause, remedy = problem
            raise PlaywiseError(f'Event "{self.event_id}": {cause}.', remedy)

    def _problem(self) -> tuple[str, str] | None:
        if not (self.event_id and self.player_id):
            return "event_id or player_id is blank", "Give both."
        if self.type not in TYPES:
            return f'there is no type "{self.type}"', suggest(self.type, TYPES)
        if self.outcome is not None and self.outcome not in OUTCOMES:
            return f'there is no outcome "{self.outcome}"', suggest(self.outcome, OUTCOMES)
        if not self.quest_id and self.type in QUEST_TYPES:
            return "quest_id is blank", "Fill it in, or give the event the type activity."
        if self.time is not None and self.time.utcoffset() is None:
            return "its time has no zone", "Give the time in UTC or with its offset."
        if not all(map(math.isfinite, (self.player_level or 0, self.revenue or 0, *self.aspects.values()))):
            return "its level, revenue or an aspect is not a finite number", "Leave out what is not known."
        return None


class EventField(NamedTuple):
    name: str
    kind: Literal["text", "number", "time", "choice"]
    choices: tuple[str, ...]
    nullable: bool
    default: Any
    """`dataclasses.MISSING` for a field that must be given."""
    description: str | None


_KINDS: dict[Any, Literal["text", "number", "time"]] = {str: "text", float: "number", datetime: "time"}


def _event_fields() -> list[EventField]:
    found = []
    for each in fields(Event):
        hint, description = get_args(each.type) if get_origin(each.type) is Annotated else (each.type, None)
        if get_origin(hint) is Mapping:
            continue
        nullable = each.default is None
        value_type = get_args(hint)[0] if nullable else hint
        choices = get_args(value_type)
        kind = "choice" if choices else _KINDS[value_type]
        found.append(EventField(each.name, kind, choices, nullable, each.default, description))
    return found


EVENT_FIELDS = _event_fields()
"""The fields that have one value each, in the order of a play log's columns."""
