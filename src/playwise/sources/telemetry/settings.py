"""What a game calls its events and their parameters."""

from typing import Self

from pydantic import field_validator, model_validator

from playwise.core.settings import Section, as_list
from playwise.sources.tables.fields import key

ROLES = ("start", "end", "complete", "fail", "abandon", "ignore", "purchase", "refund")


class TelemetrySettings(Section):
    """None stands for the usual names."""

    start_events: tuple[str, ...] | None = None
    end_events: tuple[str, ...] | None = None
    """Those whose outcome is in a parameter."""
    complete_events: tuple[str, ...] | None = None
    fail_events: tuple[str, ...] | None = None
    abandon_events: tuple[str, ...] | None = None
    ignore_events: tuple[str, ...] | None = None
    """Those that do not show that the player was there."""
    purchase_events: tuple[str, ...] | None = None
    refund_events: tuple[str, ...] | None = None
    quest_parameter: str | None = None
    """Or several between commas, where builds differ. The first gives the quests their names."""
    outcome_parameter: str | None = None

    _lists = field_validator(*(f"{role}_events" for role in ROLES), mode="before")(as_list)

    @field_validator("quest_parameter", mode="before")
    @classmethod
    def _joined(cls, names: object) -> object:
        return ",".join(map(str, names)) if isinstance(names, list | tuple) else names

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        roles: dict[str, str] = {}
        for role, names in self.named().items():
            for name in names:
                if (first := roles.setdefault(key(name), role)) != role:
                    raise ValueError(f'Keep "{name}" in one of {first}_events and {role}_events')
        return self

    def named(self) -> dict[str, tuple[str, ...]]:
        """The events of each role that has been set."""
        return {role: names for role in ROLES if (names := getattr(self, f"{role}_events")) is not None}
