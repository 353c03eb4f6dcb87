"""The columns of a match table and its side tables, and those that a game file adds."""

from dataclasses import replace

import polars as pl

from playwise.core.errors import PlaywiseError, suggest
from playwise.sources.matches.game import GameSpec
from playwise.sources.tables.fields import Field, Kind

# A draw is no win for either side, which is how the league knows a match without a winner.
_RESULTS = {"winner": "true", **dict.fromkeys(("loser", "d", "draw", "drawn", "tie", "tied", "0.5"), "false")}


def _field(name: str, kind: Kind, strong: str = "", weak: str = "", *, required: bool = False) -> Field:
    """`strong` and `weak` are its other spellings, separated by spaces."""
    return Field(name, kind, tuple(strong.split()), required, tuple(weak.split()))


_MATCH_ID = _field("match_id", "id", "match", "game_id match_uuid instance_id match_no game", required=True)
_PLAYER_ID = _field(
    "player_id",
    "id",
    "player user_id account_id membership_id",
    "user uid steam_id puuid gamertag username player_name nickname name",
    required=True,
)
_WEAPON = _field("weapon", "text", "weapon_id", "weapon_name main_weapon primary_weapon fave_weapon gun")
_KILLS = _field("kills", "number", "", "eliminations elims frags k")

MATCH_FIELDS = (
    _MATCH_ID,
    replace(
        _field("team", "id", "team_id", "side team_side faction squad team_name", required=True),
        any_case=True,
    ),
    _PLAYER_ID,
    replace(
        _field(
            "win",
            "flag",
            "won is_win is_winner",
            "result outcome victory wl winner winning_team winner_team team_won winning_side won_by victor",
            required=True,
        ),
        choices=_RESULTS,
        blank_ok=True,
        remedy="Write win, loss or draw, or say in a game file which two columns decide a win",
    ),
    _field("time", "time", "timestamp datetime played_at", "end_time start_time match_time match_date date"),
    _field("team_name", "text", "", "team_name clan clan_name team"),
    _field("player_name", "text", "", "player_name display_name gamertag nickname username player name"),
    _KILLS,
    _field("deaths", "number", "", "d"),
    _field("assists", "number", "", "a"),
    _field(
        "class", "text", "class_name", "character_class hero champion agent legend operator character role"
    ),
    _WEAPON,
    _field("mode", "text", "game_mode", "game_type playlist queue"),
    _field("map", "text", "map_name", "arena"),
    _field("patch", "text", "", "game_version version build"),
)

WEAPON_FIELDS = (
    replace(_WEAPON, required=True, weak_spellings=(*_WEAPON.weak_spellings, "name")),
    _field("class", "text", "weapon_class", "type weapon_type category"),
    _field("slot", "text", "weapon_slot"),
    _field("name", "text", "", "name weapon_name weapon"),
)


def match_fields(game: GameSpec) -> list[Field]:
    """The standard fields as the game spells them, then the other columns that it names."""
    fields = {field.name: field for field in MATCH_FIELDS}
    for name, column in game.columns.items():
        if name not in fields:
            raise PlaywiseError(f'The game file\'s [columns] has no field "{name}".', suggest(name, fields))
        if isinstance(column, tuple):
            fields[name] = replace(fields[name], spellings=column)
    if game.match_key and "match_id" not in game.match_key:
        del fields["match_id"]
    if game.win and game.win.rival:
        del fields["win"]
    return [
        *fields.values(),
        *(Field(name, kind) for name, kind in named_columns(game).items() if name not in fields),
    ]


def match_id_of(game: GameSpec) -> pl.Expr:
    if not game.match_key:
        return pl.col("match_id")
    parts = (pl.col(name).cast(pl.String).fill_null("") for name in game.match_key)
    return pl.concat_str(parts, separator="\x1f").alias("match_id")


def weapon_kill_fields(game: GameSpec) -> list[Field]:
    standard = {field.name: field for field in MATCH_FIELDS}
    key = [replace(standard.get(name, Field(name, "id")), required=True) for name in game.match_key]
    return [
        *(key or [_MATCH_ID]),
        _PLAYER_ID,
        *(replace(own, required=True, blank_ok=True) for own in (_WEAPON, _KILLS)),
    ]


def named_columns(game: GameSpec) -> dict[str, Kind]:
    """Every column that the game's rules and profiles name, with what it must hold."""
    kinds: dict[str, Kind] = {}
    for condition in (*game.filters, *game.unrecorded):
        numeric = all(type(value) in (int, float) for value in condition.values)
        kinds[condition.column] = "number" if numeric else "text"
    kinds |= dict.fromkeys(game.match_key, "id")
    if game.win and game.win.rival:
        kinds |= dict.fromkeys((game.win.column, game.win.rival), "text" if game.win.equals else "number")
    if game.before.position:
        kinds[game.before.position] = "text"
    numbers: list[str | None] = [*game.learning.numerator, *game.learning.denominator, *game.before.numbers]
    for profile in game.profiles:
        if profile.category:
            kinds[profile.category] = "text"
        numbers += [*profile.shares, *profile.rates, profile.total, profile.per]
    return kinds | dict.fromkeys(filter(None, numbers), "number")
