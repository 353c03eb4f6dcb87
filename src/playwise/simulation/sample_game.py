"""A small generated game with the paper's seven aspects."""

from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import polars as pl

_PLACES, _PHASES, _LEVELS = ("cave", "forest"), ("gems", "battle", "rescue"), 12


def sample_game(players: int = 600, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A play log and its catalog. Players choose by level and taste, and succeed by skill."""
    rng = np.random.default_rng(seed)
    kinds = list(product(_PLACES, _PHASES))
    quests = list(product(range(1, _LEVELS + 1), range(len(kinds)), "ABC"))
    difficulty, kind = np.array([quest[:2] for quest in quests]).T
    appeal = rng.normal(size=len(quests))
    catalog = pl.DataFrame(
        {
            "quest_id": f"q{number:03}",
            "name": f"{kinds[k][0].title()} {kinds[k][1]} {d}{letter}",
            "difficulty": d,
            "environment": kinds[k][0],
            "phase": kinds[k][1],
        }
        for number, (d, k, letter) in enumerate(quests)
    )
    rows = []
    for player in range(players):
        skill, favourite, build = rng.normal(), rng.integers(len(kinds)), rng.dirichlet([2, 2, 2])
        time = datetime(2025, 1, 6, tzinfo=UTC) + timedelta(days=rng.uniform(0, 28))
        done = np.zeros(len(quests), bool)
        for _ in range(int(np.clip(rng.lognormal(2.6, 0.6), 2, 40))):
            level = min(1 + int(done.sum()) // 2, _LEVELS)
            pull = appeal + 2.5 * (kind == favourite) - 1.5 * abs(difficulty - level - skill / 2) - 99 * done
            quest = int(np.argmax(pull + rng.gumbel(size=len(quests))))
            margin = skill + 1.2 - 0.7 * (difficulty[quest] - level)
            done[quest] = margin + rng.logistic() > 0
            gave_up = rng.random() < (0.15 if kind[quest] == favourite else 0.45)
            time += timedelta(seconds=int(rng.exponential(7200)) + 60)
            rows.append(
                {
                    "player_id": f"p{player:04}",
                    "quest_id": f"q{quest:03}",
                    "time": time,
                    "player_level": level,
                }
                | {"outcome": "complete" if done[quest] else "abandon" if gave_up else "fail"}
                | dict(zip(("strength", "agility", "damage"), (build * level).round(1).tolist(), strict=True))
                | {"accuracy": round(1 / (1 + np.exp(rng.normal(0.5 - margin / 2, 0.5))), 2)}
                | {"health_lost": round(1 / (1 + np.exp(rng.normal(margin / 2, 0.5))), 2)}
                | {"completion_time": round(rng.lognormal(5, 0.4))}
            )
    return pl.DataFrame(rows).sort("time", "player_id"), catalog
