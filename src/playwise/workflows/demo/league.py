"""The coach's part of the demo."""

from os import PathLike

import polars as pl

from playwise.coaching.options import CoachOptions
from playwise.coaching.results import Coaching
from playwise.config.settings import load_settings
from playwise.core.files import write_text
from playwise.core.progress import Progress, silent
from playwise.reports.coach import coach_page
from playwise.simulation.league import GAME_FILE, SimulatedLeague, simulate_league
from playwise.sources.io.csv_writer import write_csv
from playwise.workflows.coach import coach_files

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
    settings = load_settings(None, QUICK_CLUSTERS)
    options = CoachOptions(seed=seed, progress=progress or silent)
    reading = settings.reading(None, False, progress)
    result = coach_files(table, options, settings.coach, reading, game=GAME_FILE, weapons=league.weapons)
    featured = max(result.teams, key=lambda team: len(team.advice))
    write_text(out, coach_page(result, featured=[featured]))
    if matches is not None:
        write_csv(table, matches)
    return result
