"""A generated league of four-a-side teams, with a better weapon and a better style planted in it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from playwise.core.arrays import Floats, Ints, Mask
from playwise.sources.matches.game_file import load_game

TEAM_SIZE = 4
CLASSES = ("Assault", "Scout", "Support")
WEAPONS = {
    "Auto Rifle": "Rifle",
    "Burst Rifle": "Rifle",
    "Compact SMG": "Submachine gun",
    "Heavy SMG": "Submachine gun",
    "Pump Shotgun": "Shotgun",
    "Bolt Sniper": "Sniper rifle",
}
STYLES = ("grenade_kills", "melee_kills", "ability_kills", "super_kills", "assists")
MODES = {"Control": 20.0, "Capture": 12.0, "Elimination": 5.0}
"""With a player's usual kills in each."""
MAPS = ("Dunes", "Foundry", "Harbour", "Summit")
BETTER_WEAPON, BETTER_STYLE = "Burst Rifle", "grenade_kills"

GAME_FILE = Path(__file__).with_name("league.toml")
GAME = load_game(GAME_FILE)

_SKILL = 0.5
"""The standard deviation of teams' log-odds, which is about 12 points of win chance."""
_GROWTH = 0.15
_FOLLOWS_TEAM = 0.6
_USES_FAVOURITE = 0.85
_SEASON_START = datetime(2025, 1, 6, tzinfo=UTC)
_SEASON_SECONDS = 180 * 86_400


@dataclass(frozen=True, slots=True)
class SimulatedLeague:
    matches: pl.DataFrame
    weapons: pl.DataFrame
    players: pl.DataFrame
    """The truth at the start: each player's `team_name` (null for solo players), `weapon` and `style`."""


@dataclass(frozen=True, slots=True)
class _Players:
    skill: Floats
    growth: Floats
    character: Ints
    weapon: Ints
    style: Ints
    style_noise: Floats


def simulate_league(
    *,
    teams: int,
    matches_each: int,
    effect: float,
    adopting: float = 0.0,
    solo_players: int = 0,
    solo_matches: int = 0,
    seed: int = 0,
) -> SimulatedLeague:
    """Teams of varying skill meet at random, once a round; with an odd number, one sits out.

    Between otherwise equal teams, one whose players all carry the better weapon wins `effect` more
    often than half the time, and the same holds for the better style. Habits are independent of
    skill. Winning raises kills and assists, and modes differ fourfold, so both can mislead.
    The share `adopting` of the teams takes up the weapon and the style at mid-season.
    Solo matches are between random line-ups of all the players.
    """
    rng = np.random.default_rng(seed)
    count = teams * TEAM_SIZE + solo_players
    players = _draw_players(rng, count)
    rounds = np.concatenate([rng.permutation(teams)[: teams // 2 * 2] for _ in range(matches_each)])
    fixed = (rounds[:, None] * TEAM_SIZE + np.arange(TEAM_SIZE)).reshape(-1, 2, TEAM_SIZE)
    line_ups = np.concatenate([fixed, _random_line_ups(rng, count, solo_matches)]).astype(np.int32)
    season = np.concatenate([np.linspace(0, 1, len(fixed)), rng.random(solo_matches)])
    order = np.argsort(season, kind="stable")
    line_ups, season, in_team = line_ups[order], season[order], order < len(fixed)

    # Arrays by line-up are (matches, 2 sides, TEAM_SIZE).
    team_adopts = rng.random(count // TEAM_SIZE + 1) < adopting
    adopts = team_adopts[line_ups // TEAM_SIZE] & (season > 0.5)[:, None, None]
    better_weapon, better_style = list(WEAPONS).index(BETTER_WEAPON), STYLES.index(BETTER_STYLE)
    favourite = np.where(adopts, better_weapon, players.weapon[line_ups])
    uses_favourite = rng.random(favourite.shape) < _USES_FAVOURITE
    weapon = np.where(uses_favourite, favourite, rng.integers(len(WEAPONS), size=favourite.shape))
    style = np.where(adopts, better_style, players.style[line_ups])
    skill = players.skill[line_ups] + players.growth[line_ups] * (season - 0.5)[:, None, None]
    advantages = (weapon == better_weapon).astype(float) + (style == better_style)
    strength = (skill + np.log((0.5 + effect) / (0.5 - effect)) * advantages).mean(axis=2)
    first_won = rng.logistic(size=len(season)) < strength[:, 0] - strength[:, 1]
    won = np.repeat(np.column_stack([first_won, ~first_won]), TEAM_SIZE)

    match, player = np.repeat(np.arange(len(season)), 2 * TEAM_SIZE), line_ups.ravel()
    mode = rng.integers(len(MODES), size=len(season))[match]
    ids = _numbered("player", np.arange(count))
    solo = np.arange(teams * TEAM_SIZE, count)
    team_names = _numbered("Team", np.arange(count) // TEAM_SIZE, " ").scatter(solo, None)
    seconds = (_SEASON_START.timestamp() + season * _SEASON_SECONDS).astype(np.int64)
    matches = pl.DataFrame(
        {
            "match_id": _numbered("m", np.arange(len(season))).gather(match),
            "time": pl.Series(seconds[match] * 10**6).cast(pl.Datetime("us", "UTC")),
            "mode": pl.Series(list(MODES)).gather(mode),
            "map": pl.Series(MAPS).gather(rng.integers(len(MAPS), size=len(season))[match]),
            "team": pl.Series(["blue", "red"]).gather(np.arange(len(match)) // TEAM_SIZE % 2),
            "team_name": team_names.gather(player).set(pl.Series(~in_team[match]), None),
            "player_id": ids.gather(player),
            "win": won,
            "class": pl.Series(CLASSES).gather(players.character[player]),
            "weapon": pl.Series(list(WEAPONS)).gather(weapon.ravel()),
            **_statistics(rng, mode, skill.ravel(), won, style.ravel(), players.style_noise, player),
        }
    )
    truth = {
        "player_id": ids,
        "team_name": team_names,
        "weapon": pl.Series(list(WEAPONS)).gather(players.weapon),
        "style": pl.Series(STYLES).gather(players.style),
    }
    weapons = pl.DataFrame({"weapon": list(WEAPONS), "class": list(WEAPONS.values()), "slot": "primary"})
    return SimulatedLeague(matches, weapons, pl.DataFrame(truth))


def _draw_players(rng: np.random.Generator, count: int) -> _Players:
    team = np.arange(count) // TEAM_SIZE

    def habit(choices: int) -> Ints:
        teams_way = rng.integers(choices, size=team[-1] + 1)[team]
        return np.where(rng.random(count) < _FOLLOWS_TEAM, teams_way, rng.integers(choices, size=count))

    # Half of a team's variance is shared by its players, and half is the mean of their own.
    shared, own = rng.normal(size=team[-1] + 1)[team], rng.normal(size=count) * np.sqrt(TEAM_SIZE)
    return _Players(
        skill=_SKILL * (shared + own) / np.sqrt(2),
        growth=rng.normal(0, _GROWTH, size=team[-1] + 1)[team],
        character=rng.integers(len(CLASSES), size=count),
        weapon=habit(len(WEAPONS)),
        style=habit(len(STYLES)),
        style_noise=rng.lognormal(0, 0.15, size=(count, len(STYLES))),
    )


def _random_line_ups(rng: np.random.Generator, players: int, matches: int) -> Ints:
    per_round = players // (2 * TEAM_SIZE)
    rounds = [rng.permutation(players)[: per_round * 2 * TEAM_SIZE] for _ in range(matches // per_round + 1)]
    return np.concatenate(rounds).reshape(-1, 2, TEAM_SIZE)[:matches]


def _statistics(
    rng: np.random.Generator,
    mode: Ints,
    skill: Floats,
    won: Mask,
    style: Ints,
    style_noise: Floats,
    player: Ints,
) -> dict[str, Ints]:
    pace = np.array(list(MODES.values()))[mode]
    edge = np.exp(0.15 * skill + np.where(won, 0.12, -0.12))
    kills = rng.poisson(pace * edge)
    columns = {"kills": kills, "deaths": rng.poisson(pace / edge)}
    # A multinomial split of the kills among the styles, as a chain of binomials.
    kills_left, share_left = kills, np.ones(len(kills))
    for index, name in enumerate(STYLES[:-1]):
        share = np.where(style == index, 0.2, 0.06) * style_noise[player, index]
        columns[name] = rng.binomial(kills_left, share / share_left)
        kills_left, share_left = kills_left - columns[name], share_left - share
    assist_rate = np.where(style == len(STYLES) - 1, 0.6, 0.3) * style_noise[player, -1]
    columns["assists"] = rng.poisson(pace * assist_rate * np.where(won, 1.15, 0.85))
    return {name: values.astype(np.int16) for name, values in columns.items()}


def _numbered(prefix: str, numbers: Ints, gap: str = "-") -> pl.Series:
    return prefix + gap + pl.Series(numbers + 1).cast(pl.String).str.zfill(len(str(numbers.max() + 1)))
