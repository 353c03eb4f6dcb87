"""Does the coach find what is planted in simulated leagues, and keep quiet when nothing is?"""

import argparse

import polars as pl

from playwise.api.coach import coach
from playwise.coaching.results import Advice, Coaching
from playwise.simulation.league import (
    BETTER_STYLE,
    BETTER_WEAPON,
    GAME_FILE,
    SimulatedLeague,
    simulate_league,
)


def planted_change(item: Advice) -> str | None:
    if item.target == BETTER_WEAPON:
        return "weapon"
    raises = item.feature == BETTER_STYLE and float(item.target) > float(item.current or 0)
    return "style" if raises else None


def score(league: SimulatedLeague, result: Coaching) -> dict[str, float]:
    """Shares of teams. A change counts as named only for a player who lacks it."""
    holders = {
        name: set(league.players.filter(pl.col(name) == better)["player_id"])
        for name, better in (("weapon", BETTER_WEAPON), ("style", BETTER_STYLE))
    }
    rows = []
    for team in result.teams:
        changes = [item for item in team.advice if item.is_change]
        row = {"advised": bool(changes), "other change": any(not planted_change(item) for item in changes)}
        row["promised a gain"] = any(item.gain is not None for item in changes)
        for name, have in holders.items():
            named = any(planted_change(item) == name and item.player_id not in have for item in changes)
            count = len(have.intersection(team.players))
            row[f"{name}, none has it"] = named if count == 0 else None
            row[f"{name}, some lack it"] = named if count < len(team.players) else None
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None).mean().row(0, named=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teams", type=int, default=900)
    parser.add_argument("--leagues", type=int, default=15, help="per effect, for the evidence method")
    parser.add_argument("--paper-leagues", type=int, default=3, help="its figures vary far less")
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--effects", type=float, nargs="+", default=[0.10, 0.05, 0.0])
    arguments = parser.parse_args()
    print(
        f"Simulated leagues of {arguments.teams} teams, 20 matches each. Mean share of teams (least to most)."
    )
    for effect in arguments.effects:
        for method in ("evidence", "paper"):
            count = arguments.leagues if method == "evidence" else arguments.paper_leagues
            if not count:
                continue
            scores = []
            for seed in range(arguments.first_seed, arguments.first_seed + count):
                league = simulate_league(teams=arguments.teams, matches_each=20, effect=effect, seed=seed)
                scores.append(
                    score(
                        league, coach(league.matches, game=GAME_FILE, weapons=league.weapons, method=method)
                    )
                )
            print(f"\n{100 * effect:.0f} points, {method}, {count} leagues")
            for column in pl.DataFrame(scores):
                print(f"  {column.name:22} {column.mean():6.1%} ({column.min():.1%} to {column.max():.1%})")
            print(f"  leagues with advice    {sum(own['advised'] > 0 for own in scores)}", flush=True)


if __name__ == "__main__":
    main()
