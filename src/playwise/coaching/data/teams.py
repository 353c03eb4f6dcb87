"""Teams, and the paper's two measures of them: win rate and learning rate."""

import hashlib
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from playwise.coaching.data.league import League
from playwise.coaching.settings import CoachSettings
from playwise.core.arrays import Floats, Ints, spans
from playwise.sources.matches.game import Learning
from playwise.sources.matches.tables import has
from playwise.stats.descriptive import divide

_ROWS_TO_JUDGE = 50_000
_ANONYMOUS = re.compile(r"anonymous-([0-9a-f]{16})-[0-9a-f]{8}")


@dataclass(frozen=True, slots=True, eq=False)
class Team:
    """An exact set of players. A line-up that never played has no roster, and a new player is -1."""

    id: str
    player_ids: tuple[str, ...]
    players: Ints
    roster: int | None
    sides: Ints
    names: tuple[str, ...]
    """Every name that the team has played under, the latest first."""
    metric: Floats
    """The learning metric in each match."""
    win_rate: float
    learning_rate: float

    @property
    def matches(self) -> int:
        return len(self.sides)


def anonymous_id(team: str, seed: bytes) -> str:
    """For whoever takes an erased player's place in one roster. It holds the roster's id, which so stays."""
    return f"anonymous-{team}-{hashlib.sha256(team.encode() + seed).hexdigest()[:8]}"


def is_anonymous(player_id: str) -> bool:
    return _ANONYMOUS.fullmatch(player_id) is not None


def team_id(player_ids: Sequence[str]) -> str:
    for player_id in player_ids:
        if anonymous := _ANONYMOUS.fullmatch(player_id):
            return anonymous[1]
    return hashlib.sha256(json.dumps(sorted(player_ids)).encode()).hexdigest()[:16]


def gather_teams(league: League, rosters: Ints, learning: Learning, settings: CoachSettings) -> list[Team]:
    """The rosters as teams, in order of id."""
    sides = np.flatnonzero(np.isin(league.sides.roster, rosters) & league.sides.full)
    if not len(sides):
        return []
    sides = sides[np.argsort(league.sides.roster[sides], kind="stable")]
    metric = side_metric(league, sides, learning)
    column = name_column(league)
    names = league.take(league.sides.starts[sides], column)[column].to_list() if column else []
    bounds = np.flatnonzero(np.diff(league.sides.roster[sides], prepend=-1, append=-1))
    teams = []
    for start, end in pairwise(bounds):
        own = sides[start:end]
        players = league.members(own[0])
        ids = tuple(league.player_ids[int(player)] for player in players)
        teams.append(
            Team(
                id=team_id(ids),
                player_ids=ids,
                players=players,
                roster=int(league.sides.roster[own[0]]),
                sides=own,
                names=tuple(dict.fromkeys(filter(None, reversed(names[start:end])))),
                metric=metric[start:end],
                win_rate=float(league.sides.won[own[-settings.recent_matches :]].mean()),
                learning_rate=slope(metric[start:end])[0],
            )
        )
    return sorted(teams, key=lambda team: team.id)


def new_team(player_ids: Sequence[str], players: Ints) -> Team:
    """A line-up that has not played together."""
    nothing = np.empty(0, dtype=np.int64)
    return Team(
        team_id(player_ids), tuple(player_ids), players, None, nothing, (), np.empty(0), math.nan, math.nan
    )


def name_column(league: League) -> str | None:
    """`team_name`, or else `team` if its values are names rather than labels of sides, like red and 18."""
    frame = league.tables.matches
    if has(frame, "team_name"):
        return "team_name"
    rows = league.take(np.arange(min(len(league.source), _ROWS_TO_JUDGE)), "team", "player_id").unique()
    labels = rows["team"].unique()
    if labels.str.contains(r"^(-?[0-9]+|.)$").all():
        return None
    # They label sides if one match can use them all, and the same player turns up under several.
    few = len(labels) <= np.bincount(league.sides.match).max()
    return None if few and rows["player_id"].is_duplicated().any() else "team"


def side_metric(league: League, sides: Ints, learning: Learning) -> Floats:
    """The learning metric per player, averaged over each side; NaN where it is unknown."""
    rows, side = spans(league.sides.starts, sides)
    frame = league.take(rows)
    numerator = _weighted(frame, learning.numerator)
    denominator = _weighted(frame, learning.denominator) if learning.denominator else np.ones(frame.height)
    ratio = numerator / np.where(denominator == 0, 1, denominator)
    known = np.isfinite(ratio)
    return divide(
        np.bincount(side[known], ratio[known], len(sides)), np.bincount(side[known], None, len(sides))
    )


def _weighted(frame: pl.DataFrame, weights: dict[str, float]) -> Floats:
    """The weighted sum. The first column must be known; a blank in a later one adds nothing."""
    total = np.zeros(frame.height)
    for position, (column, weight) in enumerate(weights.items()):
        values = frame[column].cast(pl.Float64).to_numpy() if has(frame, column) else np.nan
        total += weight * (np.nan_to_num(values) if position else values)
    return total


def slope(values: Floats) -> tuple[float, float, float]:
    """Least squares against match number: the slope, the sum of squares of x, and that of the residuals."""
    number = np.flatnonzero(np.isfinite(values))
    if len(number) < 2:
        return math.nan, math.nan, math.nan
    x, y = number - number.mean(), values[number] - values[number].mean()
    rise = float(x @ y / (x @ x))
    return rise, float(x @ x), float(((y - rise * x) ** 2).sum())
