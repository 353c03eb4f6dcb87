"""A small hero game whose truth is known: three roles, six heroes each, and no hero twice in a match."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

ROLES = ("tank", "healer", "striker")
HEROES = [f"{role.capitalize()} {letter}" for role in ROLES for letter in "ABCDEF"]
WORTH = {"Tank A": 0.6, "Healer A": 0.6, "Striker F": -0.6}
"""In log-odds. The other heroes are worth nothing."""


def arena(matches=3000, teams=40, worth=WORTH, seed=0, skill_follows=None):
    """Players keep a role and a pool of four heroes. The fans of `skill_follows` are better players."""
    rng = np.random.default_rng(seed)
    taste = np.array([rng.permutation([0.6, 0.2, 0.1, 0.1, 0, 0]) for _ in range(teams * 3)])
    skill = rng.normal(0, 0.25, teams * 3)
    if skill_follows:
        role, hero = divmod(HEROES.index(skill_follows), 6)
        skill[role::3] += 2 * taste[role::3, hero]
    sides = np.array([rng.choice(teams, 2, replace=False) for _ in range(matches)])
    player = sides[:, :, None] * 3 + np.arange(3)  # (matches, sides, roles)
    wish = taste[player] / rng.exponential(size=(*player.shape, 6))
    first = wish[:, 0].argmax(axis=2)
    np.put_along_axis(wish[:, 1], first[:, :, None], -1, axis=2)
    hero = np.stack([first, wish[:, 1].argmax(axis=2)], axis=1) + 6 * np.arange(3)
    strength = (skill[player] + np.array([worth.get(name, 0) for name in HEROES])[hero]).sum(axis=2)
    won = rng.logistic(size=matches) < strength[:, 0] - strength[:, 1]
    return pl.DataFrame(
        {
            "match_id": [f"m{number}" for number in range(matches) for _ in range(6)],
            "team": np.tile(np.repeat(["red", "blue"], 3), matches).tolist(),
            "team_name": [f"Team {number // 3}" for number in player.ravel()],
            "player_id": [f"p{number}" for number in player.ravel()],
            "win": np.repeat(np.column_stack([won, ~won]), 3),
            "class": np.array(HEROES)[hero.ravel()],
            "position": np.tile(ROLES, 2 * matches),
            "map": np.repeat(rng.choice(["Docks", "Ruins"], matches), 6),
        }
    )


def line_up(match, red, blue):
    """An upcoming match from {player: hero} for each side."""
    return pl.DataFrame(
        {"match_id": match, "team": team, "player_id": player, "class": hero}
        for team, side in (("red", red), ("blue", blue))
        for player, hero in side.items()
    )


def timed(table):
    days = pl.col("match_id").rle_id().cast(int)
    return table.with_columns(time=datetime(2025, 1, 1, tzinfo=UTC) + days * timedelta(days=1))
