"""The coach's part of the demo."""

from os import PathLike

import polars as pl

from playwise.api.coach import coach
from playwise.coaching.results import Coaching
from playwise.core.files import write_text
from playwise.core.progress import Progress
from playwise.reports.coach import coach_page
from playwise.simulation.league import GAME_FILE, SimulatedLeague, simulate_league
from playwise.sources.io.csv_writer import write_csv

QUICK_CLUSTERS = {"coach.clusters.most": 7, "coach.clusters.restarts": 1}


def demo_league(seed: int) -> SimulatedLeague:
    """A league this small is quick, and needs a large effect to show one."""
    return simulate_league(teams=100, matches_each=40, effect=0.3, seed=seed)


def coach_demo(
    out: str | PathLike[str],
    *,
    matches: str | PathLike[str] | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> Coaching:
    """Coach a simulated league, and write to `out` the page of the team with most to change.

    `matches` is where to write the league's table, for the reader to try.
    """
    league = demo_league(seed)
    table = league.matches.with_columns(simulated=pl.lit(True))
    result = coach(
        table,
        game=GAME_FILE,
        weapons=league.weapons,
        settings=QUICK_CLUSTERS,
        seed=seed,
        progress=progress,
    )
    featured = max(result.teams, key=lambda team: len(team.advice))
    write_text(out, coach_page(result, featured=[featured]))
    if matches is not None:
        write_csv(table, matches)
    return result
