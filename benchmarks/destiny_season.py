"""A generated Destiny 2 season, with planted teams, weapon groups and style groups like the paper's."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from benchmarks.destiny_json import ARMOURY, Performance, membership_id, report, weapon_hash
from playwise.core.arrays import Floats, Ints

TEAM_SIZE = 4

WEAPON_GROUPS = (
    ("Auto Rifle", "Scout Rifle", "Rocket Launcher"),
    ("Submachine Gun", "Sidearm", "Shotgun"),
    ("Scout Rifle", "Auto Rifle", "Sniper Rifle"),
    ("Pulse Rifle", "Pulse Rifle", "Grenade Launcher"),
    ("Hand Cannon", "Auto Rifle", "Sword"),
    ("Auto Rifle", "Auto Rifle", "Rocket Launcher"),
    ("Scout Rifle", "Hand Cannon", "Fusion Rifle"),
)
"""The favoured class in the kinetic, energy and power slots."""
STYLE_GROUPS = np.array(
    [
        (0.02, 0.04, 0.06, 0.08, 8.0),
        (0.02, 0.04, 0.06, 0.08, 3.5),
        (0.04, 0.07, 0.24, 0.14, 4.5),
        (0.02, 0.14, 0.07, 0.22, 4.5),
        (0.14, 0.04, 0.07, 0.10, 4.5),
    ]
)
"""Ability, grenade, melee and super kills as shares, and assists per match: the paper's five descriptions."""

_TEAM_MATCHES = (9, 23)
_SHARING = 0.17
"""The share of teams with a player from another team; the paper's 935 teams have 3,579 players."""
_USES_FAVOURITE = 0.75
_SLOT_SHARES = np.array([0.5, 0.35, 0.15])
_UNATTRIBUTED = 0.03
_KILLS = 13.0
_BETTER_STYLE, _STYLE_EDGE = 3, 0.4
_MODES = ((5, 70, 10, 73), (5, 70, 12, 71), (5, 69, 37))
_START = datetime(2025, 1, 6, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Season:
    """The truth. Players are numbered from 0, and the teams' players come first."""

    teams: Ints
    """(teams, 4)"""
    line_ups: Ints
    """(matches, 2, 4)"""
    weapon_group: Ints
    style_group: Ints
    seed: int

    def rosters(self) -> set[frozenset[str]]:
        return {frozenset(map(membership_id, team)) for team in self.teams.tolist()}

    def reports(self) -> Iterator[dict[str, Any]]:
        """Each match as Bungie's API would give it, oldest first, and the same on every call."""
        rng, count = np.random.default_rng([self.seed, 1]), len(self.weapon_group)
        skill, character = rng.normal(0, 0.5, count), rng.integers(3, size=count)
        style = STYLE_GROUPS[self.style_group] * rng.lognormal(0, 0.15, (count, 5))
        slots = rng.dirichlet(_SLOT_SHARES * 30, count)
        classes = [
            [kinds.index(group[slot]) for slot, kinds in enumerate(ARMOURY)] for group in WEAPON_GROUPS
        ]
        favourites = np.stack([np.array(classes)[self.weapon_group], rng.integers(2, size=(count, 3))])
        rosters = {frozenset(team) for team in self.teams.tolist()}
        for number, sides in enumerate(self.line_ups):
            strength = (skill[sides] + _STYLE_EDGE * (self.style_group[sides] == _BETTER_STYLE)).mean(axis=1)
            winner = int(rng.logistic() > strength[0] - strength[1])
            players = sides.ravel()
            edge = np.exp(0.2 * skill[players] + np.where(np.arange(8) // TEAM_SIZE == winner, 0.12, -0.12))
            kills = rng.multinomial(
                rng.poisson(_KILLS * edge), _kinds_of_kill(style[players], slots[players])
            )
            deaths, assists = rng.poisson(_KILLS / edge), rng.poisson(style[players, 4] * edge**0.5)
            whim = np.stack(
                [rng.integers([len(kinds) for kinds in ARMOURY], size=(8, 3)), rng.integers(2, size=(8, 3))]
            )
            carried = np.where(rng.random((8, 3)) < _USES_FAVOURITE, favourites[:, players], whim)
            hashes = weapon_hash(np.arange(3), *carried)
            together = [frozenset(side) in rosters for side in sides.tolist()]
            performances = [
                Performance(
                    player=int(player),
                    side=seat // TEAM_SIZE,
                    party=seat // TEAM_SIZE if together[seat // TEAM_SIZE] else 2 + seat,
                    character=int(character[player]),
                    kills=int(kills[seat].sum()),
                    deaths=int(deaths[seat]),
                    assists=int(assists[seat]),
                    style=kills[seat, :4].tolist(),
                    weapons=dict(zip(hashes[seat].tolist(), kills[seat, 4:7].tolist(), strict=True)),
                )
                for seat, player in enumerate(players)
            ]
            time = _START + timedelta(minutes=20 * number)
            yield report(number, time, _MODES[rng.integers(len(_MODES))], performances, winner)


def simulate_season(*, teams: int = 935, matches: int = 9_200, seed: int = 0) -> Season:
    """Each team plays 9 to 23 matches; the other sides are line-ups of strangers, which never recur.

    A player carries their group's weapon in a slot three times in four, and otherwise any. Their shares
    of slots and of styles are their own variation on the group's, and kills are drawn match by match.
    """
    rng = np.random.default_rng(seed)
    rosters = np.arange(teams * TEAM_SIZE).reshape(teams, TEAM_SIZE)
    sharing = int(_SHARING * teams)
    rosters[teams - sharing :, 0] = rosters[:sharing, 1]
    rosters = np.unique(rosters, return_inverse=True)[1].reshape(teams, TEAM_SIZE)
    regular = np.repeat(rosters, rng.integers(*_TEAM_MATCHES, size=teams, endpoint=True), axis=0)
    spare = 2 * matches - len(regular)
    if spare < 0 or teams < 6:
        raise ValueError(f"a season needs 6 teams, and {teams} teams need {len(regular) // 2 + 1} matches")
    first_stranger, strangers = int(rosters.max()) + 1, max(spare, 50)
    pickup = [first_stranger + rng.choice(strangers, TEAM_SIZE, replace=False) for _ in range(spare)]
    line_ups = rng.permutation(np.vstack([regular, *pickup])).reshape(matches, 2, TEAM_SIZE)
    # Nobody plays against themselves: such a side trades places until there is none.
    while len(
        clashes := np.flatnonzero((line_ups[:, 0, :, None] == line_ups[:, 1, None, :]).any(axis=(1, 2)))
    ):
        for match, other in zip(clashes, rng.integers(matches, size=len(clashes)), strict=True):
            line_ups[[match, other], 1] = line_ups[[other, match], 1]
    count = first_stranger + strangers
    groups = (rng.integers(len(kinds), size=count) for kinds in (WEAPON_GROUPS, STYLE_GROUPS))
    return Season(rosters, line_ups, next(groups), next(groups), seed)


def _kinds_of_kill(style: Floats, slots: Floats) -> Floats:
    """Chances of the four styles, the three slots, and a kill that the report puts down to nothing."""
    armed = 1 - _UNATTRIBUTED - style[:, :4].sum(axis=1, keepdims=True)
    return np.hstack([style[:, :4], armed * slots, np.full((len(style), 1), _UNATTRIBUTED)])
