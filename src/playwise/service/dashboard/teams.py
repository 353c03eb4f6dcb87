"""The pages for finding a team and reading its advice."""

from datetime import timedelta
from typing import Annotated

from fastapi import Query, Request, Response

from playwise.coaching import wording
from playwise.reports.coach import team_section
from playwise.service.coaching import PUBLIC_LAG, CoachedLeague
from playwise.service.dashboard.rendering import render_page
from playwise.service.dashboard.session import pages_for
from playwise.service.middleware import replica_of

for_visitors = pages_for("visitors")

_ROWS, _MAX_CACHED_SECTIONS = 50, 200


@for_visitors.get("/teams")
def find(request: Request, q: str = "", page: Annotated[int, Query(ge=0, le=10**6)] = 0) -> Response:
    league = _league(request)
    found = league.teams(q)
    shown = found[page * _ROWS : (page + 1) * _ROWS]
    more = len(found) > (page + 1) * _ROWS
    return render_page(
        request, "teams.html", q=q, page=page, more=more, teams=shown, league=league, words=wording
    )


@for_visitors.get("/teams/{id}")
def advice(request: Request, id: str) -> Response:
    league = _league(request)
    result, team = league.team(id)
    if (section := league.drawn.get(id)) is None:
        with replica_of(request).analysing:
            if len(league.drawn) >= _MAX_CACHED_SECTIONS:
                league.drawn.clear()
            section = league.drawn[id] = team_section(result, team)
    return render_page(request, "team.html", team=team, section=section, caveat=result.caveat)


def _league(request: Request) -> CoachedLeague:
    return replica_of(request).coach.league(timedelta(0) if "caller" in request.scope else PUBLIC_LAG)
