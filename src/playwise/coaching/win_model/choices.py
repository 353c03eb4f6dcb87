"""What players settle before a match: a character, a loadout, and a weapon in each slot."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from playwise.coaching.data.league import League
from playwise.coaching.data.loadouts import weapon_uses
from playwise.core.arrays import Floats, Ints, pair_keys
from playwise.sources.matches.game import GameSpec, Role, Unique
from playwise.sources.matches.tables import encode, has

_RARE_IN_TEAM, _RARE_IN_MATCH = 0.25, 0.1
_LEAST_EXPECTED = 5
_ROWS_TO_JUDGE = 200_000


@dataclass(frozen=True, eq=False)
class Choice:
    """One decision, such as the hero or the primary weapon. A pick is an index into `options`, or -1."""

    name: str
    """As the profile or the weapon slot is called."""
    role: Role
    column: str | None
    """None for a weapon slot."""
    options: tuple[str, ...]
    picks: Ints
    """By row."""
    unique: Unique
    through_kills: bool
    """Whether a pick is only known as the weapon with most kills."""

    @cached_property
    def shares(self) -> Floats:
        counts = np.bincount(self.picks[self.picks >= 0], minlength=len(self.options))
        return counts / counts.sum()


def find_choices(league: League, rows: Ints, game: GameSpec) -> list[Choice]:
    """The choices that have at least two options in these rows, characters first."""
    side, choices = league.side_of(rows), []
    given = {profile.name: profile.unique for profile in game.profiles}
    for name, role, column, values in (*_categories(league, rows, game), *_slots(league, rows, game)):
        picks, options = encode(values)
        if len(options) > 1:
            through_kills = column is None and league.tables.weapon_kills is not None
            unique = given.get(name) or _uniqueness(picks, side, league.sides.match[side])
            choices.append(Choice(name, role, column, tuple(options), picks, unique, through_kills))
    return sorted(choices, key=lambda choice: choice.role != "character")


def _categories(league: League, rows: Ints, game: GameSpec) -> Iterator[tuple[str, Role, str, pl.Series]]:
    for profile in game.profiles:
        if profile.category and profile.role != "style" and has(league.tables.matches, profile.category):
            values = league.take(rows, profile.category).to_series()
            yield profile.name, profile.role, profile.category, values


def _slots(league: League, rows: Ints, game: GameSpec) -> Iterator[tuple[str, Role, None, pl.Series]]:
    """A row without a weapon in a slot keeps the player's last, since having no kill with it is a result."""
    tables = league.tables
    if tables.weapon_kills is None and any(profile.category == "weapon" for profile in game.profiles):
        return
    needed = ("weapon",) if tables.weapon_kills is None else ("match_id", "player_id")
    if not has(tables.matches, needed[0]):
        return
    uses = weapon_uses(league.take(rows, *needed), tables).drop_nulls("slot")
    for (slot,), part in sorted(uses.partition_by("slot", as_dict=True).items()):
        if part["row"].n_unique() < part.height:
            part = part.sort("use", descending=True, maintain_order=True).unique("row", keep="first")
        place = np.full(len(rows), part.height)
        place[part["row"]] = np.arange(part.height)
        names = part["name"].extend_constant(None, 1).gather(place)
        if names.has_nulls():
            by_player = pl.DataFrame({"name": names, "player": league.player[rows]})
            names = by_player.select(pl.col("name").forward_fill().over("player")).to_series()
        yield str(slot), "equipment", None, names


def _uniqueness(picks: Ints, side: Ints, match: Ints) -> Unique:
    """A rule bars a repeated pick where there are far fewer than chance would give.

    A few are left to faults and special modes. Between opponents, enough must have been expected to tell.
    """
    known = np.flatnonzero(picks >= 0)[-_ROWS_TO_JUDGE:]
    collision = ((np.bincount(picks[known]) / len(known)) ** 2).sum()
    pairs, repeats = [], []
    for group in (side[known], match[known]):
        pairs.append(_pairs_within(group))
        repeats.append(_pairs_within(pair_keys(group, picks[known])))
    if repeats[0] > _RARE_IN_TEAM * collision * pairs[0] or not pairs[0]:
        return "no"
    expected = collision * (pairs[1] - pairs[0])
    is_barred = expected >= _LEAST_EXPECTED and repeats[1] - repeats[0] <= _RARE_IN_MATCH * expected
    return "match" if is_barred else "team"


def _pairs_within(groups: Ints) -> float:
    sizes = pl.Series(groups).unique_counts().to_numpy().astype(float)
    return float((sizes * (sizes - 1)).sum() / 2)
