"""The coach's part of the demo."""

from os import PathLike

from playwise.api.coach import coach
from playwise.coaching.results import Coaching
from playwise.core.files import write_text
from playwise.reports.coach import coach_page
from playwise.simulation.league import GAME, simulate_league

_TEAMS, _MATCHES_EACH, _EFFECT = 100, 40, 0.3
"""A league this small is quick, and needs a large effect to show one."""
_QUICK = {"coach.clusters.most": 7, "coach.clusters.restarts": 1}


def coach_demo(out: str | PathLike[str], *, seed: int = 0) -> Coaching:
    """Coach a small simulated league, and write to `out` the page of the team with most to change."""
    league = simulate_league(teams=_TEAMS, matches_each=_MATCHES_EACH, effect=_EFFECT, seed=seed)
    result = coach(league.matches, game=GAME, weapons=league.weapons, settings=_QUICK, seed=seed)
    featured = max(result.teams, key=lambda team: len(team.advice))
    write_text(out, coach_page(result, featured=[featured], simulated=True))
    return result
