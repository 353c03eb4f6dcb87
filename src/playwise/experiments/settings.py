"""The settings of `report` and `plan`. docs/settings.md explains each."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import (
    AwareDatetime,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from playwise.core.settings import Section, as_list, known_zone, validated
from playwise.experiments.targeting import as_label

Day = Annotated[int, Field(ge=1, le=3650)]


class DeclaredMetric(Section):
    """A count of a player's events, or a sum over them."""

    event: str | None = None
    """Only the events of this type or name."""
    where: dict[str, bool | str] = {}  # noqa: RUF012
    """Only those whose columns have these values."""
    sum: str | None = None
    """The column to add up. Without one, the events are counted."""
    per: Literal["player", "active_day", "attempt"] = "player"
    share: bool = False
    """The share of players whose total is above zero, in place of the total."""
    days: Day | None = None
    """The last of the player's days that counts. By default it is the report's last."""
    better: Literal["higher", "lower"] | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.event is None and self.sum is None and not self.where:
            raise ValueError("Say what to count with event or where, or what to add up with sum")
        if self.share and self.per != "player":
            raise ValueError("A share is of players, so leave out per")
        return self


class Period(Section):
    """Weights that have since been changed."""

    until: AwareDatetime
    weights: dict[str, NonNegativeFloat]


class ReportSettings(Section):
    days: Annotated[tuple[Day, ...], Field(min_length=1)] = (1, 2, 3, 4, 5, 6, 7)
    day: Literal["calendar", "24h"] = "calendar"
    timezone: str = "UTC"
    cutoff: datetime | None = None
    """Without a zone it is in `timezone`; a date stands for the midnight that begins it."""
    session_gap_minutes: PositiveFloat = 30
    primary_metric: str | None = None
    guardrails: tuple[str, ...] = ()
    metrics: dict[str, DeclaredMetric] = {}  # noqa: RUF012
    lower_is_better: tuple[str, ...] = ()
    higher_is_better: tuple[str, ...] = ()
    blank_is_zero: tuple[str, ...] | None = None
    """Columns of a table. None stands for those named like a total of money."""
    caps: dict[str, Annotated[float, Field(ge=0.5, lt=1)]] = {}  # noqa: RUF012
    """Metric to the quantile at which it is capped."""
    currency: str = "USD"
    exchange_rates: dict[str, Annotated[float, Field(gt=0, le=1e12)]] = {}  # noqa: RUF012
    by: tuple[str, ...] = ()
    where: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = {}  # noqa: RUF012
    covariates: tuple[str, ...] = ()
    adjust: bool = True
    """Whether play and spending before the exposure are covariates."""
    weights: dict[str, NonNegativeFloat] | None = None
    earlier_weights: tuple[Period, ...] = ()
    alpha: Annotated[float, Field(gt=0, lt=0.5)] = 0.05
    planned_players: PositiveInt | None = None
    """In all arms. With it the test is group-sequential, and ends there."""
    tightest_at: PositiveInt = 5000
    """Without a plan, the players in two arms at which the intervals for daily looks are tightest."""
    split_alarm: Annotated[float, Field(ge=0, lt=1)] = 0.001
    lift_worth_finding: PositiveFloat | None = None

    _lists = field_validator(
        "days",
        "lower_is_better",
        "higher_is_better",
        "blank_is_zero",
        "guardrails",
        "by",
        "covariates",
        mode="before",
    )(as_list)
    _zone = field_validator("timezone")(known_zone)

    @field_validator("where", mode="before")
    @classmethod
    def _lists_of_text(cls, where: object) -> object:
        if not isinstance(where, Mapping):
            return where
        lists = {name: own if isinstance(own, list | tuple) else [own] for name, own in where.items()}
        return {name: list(map(as_label, values)) for name, values in lists.items()}

    @field_validator("days")
    @classmethod
    def _in_order(cls, days: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(days)))

    def with_options(
        self,
        *,
        by: str | Sequence[str] | None = None,
        where: Mapping[str, object] | None = None,
        covariates: str | Sequence[str] | None = None,
        guardrails: str | Sequence[str] | None = None,
    ) -> Self:
        """With what a caller gave beside the settings added to them."""
        values = dict(self) | {"where": {**self.where, **(where or {})}}
        for key, given in {"by": by, "covariates": covariates, "guardrails": guardrails}.items():
            names = [given] if isinstance(given, str) else given or ()
            values[key] = tuple(dict.fromkeys((*values[key], *names)))
        return validated(type(self), values)

    @field_validator("weights")
    @classmethod
    def _some_weight(cls, weights: dict[str, float] | None) -> dict[str, float] | None:
        if weights is not None and not any(weights.values()):
            raise ValueError("Give at least one arm a weight above 0")
        return weights
