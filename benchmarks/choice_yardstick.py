"""Do the gains that the coach promises for a choice come true in later, real matches?

The last quarter of a season is cut into eight blocks. For each, `playwise.odds` gets all earlier matches and
the block's line-ups without results: as played, with everyone on their recent favourite, and without choices.

    loss      log loss for the winner, as played
    elo       the same for a plain Elo rating of players, tuned on the earlier matches
    gain      how much the choices lower the loss
    slope     of the result on the log-odds promised for leaving the favourites: 1 is kept, 0 is empty

    python -m benchmarks.choice_yardstick dota2-pro brawl-stars valorant-vct
"""

import json
import sys
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import polars as pl

from benchmarks.measure import SHARED_DATA

KNOWN_BEFORE = (
    "match_id",
    "time",
    "team",
    "player_id",
    "class",
    "mode",
    "map",
    "patch",
    "position",
    "power",
    "trophies",
)


def log_loss(odds, won):
    return np.logaddexp(0, odds) - won * odds


def favourites(matches):
    """Each row's player's most played recent choice before that match, or the one made if they are new."""
    played, usual = defaultdict(Counter), []
    for player, choice in matches.select("player_id", "class").iter_rows():
        counts = played[player]
        usual.append(max(counts, key=counts.get, default=choice))
        for known in counts:
            counts[known] *= 0.97
        counts[choice] += 1
    return pl.Series("class", usual)


def elo(sides, cuts, step):
    """Log-odds for each match's first side. From `cuts[0]` on, ratings move only between blocks."""
    rating, odds = defaultdict(float), []
    frozen = rating
    for number, (first, second, won) in enumerate(sides):
        if number in cuts:
            frozen = rating.copy()
        odds.append(sum(frozen[p] for p in first) - sum(frozen[p] for p in second))
        surprise = won - 1 / (1 + np.exp(sum(rating[p] for p in second) - sum(rating[p] for p in first)))
        for players, sign in (first, 1), (second, -1):
            for player in players:
                rating[player] += sign * step * surprise
    return np.array(odds)


def slope(won, promised, *given):
    x, beta = np.column_stack([promised, np.ones(len(won)), *given]), 0
    for _ in range(25):
        chance = 1 / (1 + np.exp(-(x * beta).sum(1)))
        spread = np.linalg.pinv(x.T @ (x * (chance * (1 - chance))[:, None]))
        beta = beta + spread @ x.T @ (won - chance)
    return beta[0], 1.96 * spread[0, 0] ** 0.5


def measure(matches, odds):
    """`matches` is in order of play. `odds(earlier, upcoming)` gives rows of match_id, team, p_win."""
    matches = matches.with_columns(pl.col("match_id").rle_id().alias("_number"))
    by_side = (
        matches.group_by("_number", "match_id", "team")
        .agg("player_id", pl.col("win").first())
        .sort("_number", "team")
    )
    first, second = by_side[::2], by_side[1::2]
    sides = list(zip(first["player_id"].to_list(), second["player_id"].to_list(), first["win"], strict=True))
    cuts = np.linspace(0.75 * len(sides), len(sides), 9).astype(int).tolist()
    won, usual = first["win"].to_numpy().astype(float), matches.with_columns(favourites(matches))
    columns, found = [name for name in KNOWN_BEFORE if name in matches.columns], defaultdict(list)
    for start, end in pairwise(cuts):
        earlier = matches.filter(pl.col("_number") < start).drop("_number")
        block = pl.col("_number").is_between(start, end, closed="left")
        played = matches.filter(block).select(columns)
        habitual = usual.filter(block).select(columns).with_columns(pl.col("match_id") + "-usual")
        both, plain = (
            odds(earlier, pl.concat([played, habitual])),
            odds(earlier.drop("class"), played.drop("class")),
        )
        for name, answer, suffix in ("played", both, ""), ("usual", both, "-usual"), ("plain", plain, ""):
            chances = {
                (match, team): p for match, team, p in answer.select("match_id", "team", "p_win").iter_rows()
            }
            found[name] += [
                chances[match + suffix, team]
                for match, team in first[start:end].select("match_id", "team").iter_rows()
            ]
    played, usual, plain = (np.log(p / (1 - p)) for p in map(np.array, found.values()))
    rated = min(
        (elo(sides, cuts, step) for step in (0.01, 0.02, 0.04, 0.08, 0.16)),
        key=lambda z: log_loss(z, won)[: cuts[0]].mean(),
    )
    won, rated = won[cuts[0] :], rated[cuts[0] :]
    kept, margin = slope(won, played - usual, plain, usual - plain)
    loss = log_loss(played, won).mean()
    figures = {"loss": loss, "elo": log_loss(rated, won).mean(), "gain": log_loss(plain, won).mean() - loss}
    return {
        name: round(float(x), 4)
        for name, x in (figures | {"slope": kept, "low": kept - margin, "high": kept + margin}).items()
    }


if __name__ == "__main__":
    import playwise

    for name in sys.argv[1:]:
        season = pl.read_parquet(SHARED_DATA / name / "matches.parquet")
        print(json.dumps({"season": name} | measure(season, playwise.odds)), flush=True)
