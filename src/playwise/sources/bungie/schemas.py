"""The parts of Bungie's JSON that are used. The decoder passes over the rest without building it."""

from datetime import UTC, datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from playwise.sources.bungie.modes import all_corrected

SUCCESS = 1

Id = Annotated[str, Meta(pattern=r"\A[0-9]{1,20}\Z")] | Annotated[int, Meta(ge=0)]
"""Digits alone, since ids become parts of addresses and of file names."""


class Schema(Struct, rename="camel", kw_only=True, gc=False):
    """Bungie's keys are in camel case."""


class _Number(Schema):
    value: Annotated[float, Meta(ge=-1e20, le=1e20)]


class Statistic(Schema):
    basic: _Number


class _Amount(Schema):
    value: Annotated[float, Meta(ge=0, le=1e9)]


class Count(Schema):
    basic: _Amount


class Account(Schema):
    membership_id: Id | None = None
    membership_type: int = 0
    cross_save_override: int = 0
    display_name: str | None = None
    bungie_global_display_name: str | None = None
    bungie_global_display_name_code: int | None = None

    @property
    def platform(self) -> int:
        """The platform that holds the characters; 0 where Bungie does not say."""
        return self.cross_save_override or self.membership_type

    @property
    def name(self) -> str | None:
        name, code = self.bungie_global_display_name, self.bungie_global_display_name_code
        text = f"{name}#{code:04}" if name and code is not None else name or self.display_name
        # A name that was cut in the middle of an emoji is not valid Unicode.
        return text.encode(errors="replace").decode() if text else None


class Player(Schema):
    destiny_user_info: Account = field(default_factory=Account)
    class_hash: int | None = None
    character_class: str | None = None


class Values(Schema):
    kills: Count | None = None
    deaths: Count | None = None
    assists: Count | None = None
    team: Statistic | None = None
    standing: Statistic | None = None
    fireteam_id: Statistic | None = None
    time_played_seconds: Statistic | None = None


class WeaponValues(Schema):
    unique_weapon_kills: Count | None = None


class WeaponUse(Schema):
    reference_id: int
    values: WeaponValues = field(default_factory=WeaponValues)


class StyleValues(Schema):
    weapon_kills_ability: Count | None = None
    weapon_kills_grenade: Count | None = None
    weapon_kills_melee: Count | None = None
    weapon_kills_super: Count | None = None


class Extended(Schema):
    weapons: list[WeaponUse] | None = None
    values: StyleValues | None = None


class Entry(Schema):
    player: Player = field(default_factory=Player)
    values: Values = field(default_factory=Values)
    extended: Extended | None = None
    standing: int | None = None


class Team(Schema):
    team_id: int
    standing: Statistic | None = None


class Details(Schema):
    instance_id: Id
    mode: int = 0
    modes: list[int] | None = None
    director_activity_hash: int | None = None

    @property
    def all_modes(self) -> frozenset[int]:
        return all_corrected((self.mode, *(self.modes or ())), self.director_activity_hash)


class Document(Schema):
    """An envelope, a match report, a history page or a line of one: a file does not say which it is."""

    error_code: int = field(default=SUCCESS, name="ErrorCode")
    error_status: str | None = field(default=None, name="ErrorStatus")
    response: "Document | list[Any] | int | None" = field(default=None, name="Response")
    period: datetime | None = None
    activity_details: Details | None = None
    entries: list[Entry] | None = None
    teams: list[Team] | None = None
    activities: "list[Document] | None" = None

    @property
    def content(self) -> "Document":
        return self.response if isinstance(self.response, Document) else self

    @property
    def time(self) -> datetime | None:
        if self.period is None:
            return None
        return self.period if self.period.tzinfo else self.period.replace(tzinfo=UTC)
