"""The coach's page: advice for players first, then the analyst's figures."""

from collections.abc import Sequence

from markupsafe import Markup

from playwise.coaching import wording
from playwise.coaching.results import Coaching, PlayerCard, TeamResult
from playwise.reports import coach_charts
from playwise.reports.page import render

_MOST_FEATURED = 6


def coach_page(result: Coaching, *, featured: Sequence[TeamResult] | None = None) -> str:
    """A whole page. The `featured` teams are shown in full, and the others in a list.

    By default, a result of a few teams features them all, and a league's features none.
    """
    if featured is None:
        chosen = len(result.teams) <= _MOST_FEATURED or len(result.teams) < result.eligible_teams
        featured = result.teams[:_MOST_FEATURED] if chosen else ()
    shown = {team.id for team in featured}
    return render(
        "coach.html",
        result=result,
        featured=[(team, team_section(result, team)) for team in featured],
        others=[team for team in result.teams if team.id not in shown],
        figures=coach_charts.league_figures(result),
        words=wording,
        simulated=result.simulated,
    )


def team_section(result: Coaching, team: TeamResult) -> Markup:
    """One team's part of the page, without a title, to place in any page that includes coach.css."""
    # By player and counterpart: the counterpart's card, their team's name and the kind of advice.
    mapped: dict[str, dict[str, tuple[PlayerCard, str, str | None]]] = {}
    for counterparts in team.counterparts:
        for ours, theirs in counterparts.pairs:
            own = mapped.setdefault(ours, {})
            kind = None if theirs in own else counterparts.kind  # The same player for both kinds of advice.
            own[theirs] = result.cards[theirs], counterparts.team_name, kind
    return Markup(
        render(
            "coach_team.html",
            result=result,
            team=team,
            players=[(result.cards[id], mapped.get(id, {}).values()) for id in mapped or team.players],
            figures=coach_charts.team_figures(result, team),
            words=wording,
        )
    )
