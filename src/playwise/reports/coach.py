"""The coach's page: advice for players first, then the analyst's figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from playwise.coaching import wording
from playwise.coaching.data.teams import is_anonymous
from playwise.coaching.results import Coaching, PlayerCard, PlayerReview, TeamResult
from playwise.reports import coach_charts
from playwise.reports.page import render

_MOST_FEATURED = 6


@dataclass(frozen=True, slots=True)
class Links:
    """The address of a team's or a player's page by their id, if they have one."""

    team: Callable[[str], str | None] = lambda id: None
    player: Callable[[str], str | None] = lambda id: None


_NO_LINKS = Links()


def coach_page(result: Coaching, *, featured: Sequence[TeamResult] | None = None) -> str:
    """A whole page. The `featured` teams are shown in full, and the others in a list.

    By default, a result of a few teams features them all, and a league's features none.
    """
    if result.player is not None:
        section = player_section(result.player) + Markup('<p class="muted">{}</p>').format(result.caveat)
        return render(
            "coach_answer.html",
            heading=result.player.name,
            section=section,
            notes=(),
            simulated=result.simulated,
        )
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


def team_section(result: Coaching, team: TeamResult, links: Links = _NO_LINKS) -> Markup:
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
            players=[
                (result.cards[id], mapped.get(id, {}).values())
                for id in mapped or team.players
                if not is_anonymous(id)
            ],
            links=links,
            figures=coach_charts.team_figures(result, team),
            words=wording,
        )
    )


def player_section(player: PlayerReview, links: Links = _NO_LINKS) -> Markup:
    """One player's part of a page, as `team_section` is a team's."""
    bounds = [abs(bound) for entry in player.pool for bound in (entry.low, entry.high) if bound]
    return Markup(
        render(
            "coach_player.html",
            player=player,
            reach=max(bounds, default=1),
            figures=coach_charts.player_figures(player),
            links=links,
            words=wording,
        )
    )
