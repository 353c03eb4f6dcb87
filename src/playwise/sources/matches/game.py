"""A game as its TOML file describes it: columns, profiles, the learning metric and filters."""

from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from playwise.core.settings import Section

GAME_VERSION = 1
SMALLEST_TEAM, LARGEST_TEAM = 2, 16

Role: TypeAlias = Literal["character", "equipment", "style"]
Unique: TypeAlias = Literal["match", "team", "no"]
Columns: TypeAlias = dict[str, str | tuple[str, ...]]
Value: TypeAlias = bool | int | float | str


class Profile(Section):
    """One way to describe a player: a category, or numbers made of shares and rates."""

    name: str
    role: Role
    category: str | None = None
    unique: Unique | None = None
    """Where the game allows each of a category's values only once; found from the matches if left out."""
    weapon_classes: Literal["all", "slotted", "unslotted"] | None = None
    shares: tuple[str, ...] = ()
    total: str | None = None
    """What the shares are shares of; their own sum if left out."""
    rates: tuple[str, ...] = ()
    per: str | None = None
    """What the rates are counted against; a match if left out."""
    scale: float = Field(default=1, gt=0)
    unit: str | None = None
    team_weight: float | None = Field(default=None, ge=0)
    player_weight: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if bool(self.category) == bool(self.weapon_classes or self.shares or self.rates):
            raise ValueError("Give a profile either a category, or any of weapon_classes, shares and rates")
        return self

    @property
    def weights(self) -> tuple[float, float]:
        """The factors in distances between teams and between players; the paper's by default."""
        team, player = (1.5, 2.0) if self.role == "character" else (1.0, 1.0)
        return (
            team if self.team_weight is None else self.team_weight,
            player if self.player_weight is None else self.player_weight,
        )


class Learning(Section):
    """A weighted sum of columns over another, per player and match."""

    name: str = "(kills + assists / 2) / deaths"
    numerator: dict[str, float] = Field(default={"kills": 1, "assists": 0.5}, min_length=1)
    denominator: dict[str, float] = {"deaths": 1}  # noqa: RUF012

    @model_validator(mode="before")
    @classmethod
    def _own_metric_stands_alone(cls, values: object) -> object:
        if isinstance(values, dict) and "numerator" in values:
            return {"name": "learning metric", "denominator": {}} | values
        return values


class RowFilter(Section):
    column: str
    op: Literal["==", "!=", "<", "<=", ">", ">=", "in", "not in", "starts with"]
    value: Value | tuple[Value, ...]

    @model_validator(mode="after")
    def _value_fits(self) -> Self:
        if isinstance(self.value, tuple) != (self.op in ("in", "not in")):
            raise ValueError('"in" and "not in" take a list, and the other operators one value')
        return self

    @property
    def values(self) -> tuple[Value, ...]:
        return self.value if isinstance(self.value, tuple) else (self.value,)


class Unrecorded(RowFilter):
    """Rows in which a zero in `columns` means that nothing was recorded."""

    columns: tuple[str, ...]


class Win(Section):
    """A side wins where `column` says so, or is above, below or equal to another column."""

    column: str
    above: str | None = None
    below: str | None = None
    equals: str | None = None

    @model_validator(mode="after")
    def _one_comparison(self) -> Self:
        if sum(map(bool, (self.above, self.below, self.equals))) > 1:
            raise ValueError("Give only one of above, below and equals")
        return self

    @property
    def rival(self) -> str | None:
        return self.above or self.below or self.equals


class Before(Section):
    """Columns that are settled before a match, and are no choice."""

    position: str | None = None
    """The player's role in the team."""
    numbers: tuple[str, ...] = ()
    """Standings such as a rank or an upgrade level. They help to predict, and are never advised on."""


class SideTable(Section):
    file: str
    optional: bool = False
    columns: dict[str, str] = {}  # noqa: RUF012


class GameSpec(Section):
    version: Literal[1] = 1
    name: str | None = None
    reader: Literal["table", "bungie"] = "table"
    """What the matches come as: a row per player and match, or Destiny 2's reports."""
    folder: str | None = None
    """Where the match files are inside a folder that is given."""
    team_size: int | None = Field(default=None, ge=SMALLEST_TEAM, le=LARGEST_TEAM)
    match_key: tuple[str, ...] = ()
    columns: Columns = {}  # noqa: RUF012
    win: Win | None = None
    before: Before = Before()
    learning: Learning = Learning()
    weapon_kills: SideTable | None = None
    weapons: SideTable | None = None
    filters: tuple[RowFilter, ...] = ()
    unrecorded: tuple[Unrecorded, ...] = ()
    profiles: tuple[Profile, ...] = ()

    @model_validator(mode="after")
    def _distinct_profiles(self) -> Self:
        if len({profile.name for profile in self.profiles}) < len(self.profiles):
            raise ValueError("Give each profile its own name")
        return self
