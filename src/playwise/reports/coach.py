"""The coach's page: advice for players first, then the analyst's figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from playwise.coaching import wording
from playwise.coaching.results import Coaching, TeamResult, Trait
from playwise.reports import coach_charts
from playwise.reports.page import render

_MOST_FEATURED = 6


@dataclass(frozen=True, slots=True)
class _Counterpart:
    """A player's counterpart in a better team."""

    name: str
    team: str
    kind: str | None
    traits: tuple[Trait, ...]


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
    mapped: dict[str, dict[str, _Counterpart]] = {}
    for counterparts in team.counterparts:
        for ours, theirs in counterparts.pairs:
            card, own = result.cards[theirs], mapped.setdefault(ours, {})
            kind = None if theirs in own else counterparts.kind  # The same player for both kinds of advice.
            own[theirs] = _Counterpart(card.name, counterparts.team_name, kind, card.traits)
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
