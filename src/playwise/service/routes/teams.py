"""The coach's routes: matches in, teams and advice out."""

from typing import Annotated, Any

import polars as pl
from fastapi import Query, Request

from playwise.coaching.results import to_json_value
from playwise.service.errors import blaming
from playwise.service.middleware import replica_of, router_for
from playwise.service.routes.paging import Cursor, Limit, PathId, page
from playwise.service.schemas import requests, responses
from playwise.sources.matches.tables import MatchTables
from playwise.store import matches
from playwise.store.frames import columns_of
from playwise.store.schema import ID_LENGTH

for_servers = router_for("admin", "server", tag="Teams")

Search = Annotated[str, Query(max_length=ID_LENGTH, description="Part of a team's or a player's name or id.")]


@for_servers.post("/matches", response_model=responses.Stored)
def add_matches(request: Request, body: requests.Matches) -> Any:
    """A row per player and match. A player's row for a match counts once."""
    own = pl.DataFrame(
        [{name: getattr(row, name) for name in matches.FIELDS} for row in body.matches], matches.FIELDS
    )
    rest = [
        row.model_dump(by_alias=True, exclude_none=True, exclude={*matches.FIELDS, "features"})
        for row in body.matches
    ]
    details = columns_of([fields | row.features for fields, row in zip(rest, body.matches, strict=True)])
    return replica_of(request).database.write(matches.add, MatchTables(own.with_columns(details)))


@for_servers.get("/teams", response_model=responses.Teams)
def list_teams(request: Request, q: Search = "", cursor: Cursor = "", limit: Limit = 100) -> Any:
    """The rosters that have played enough matches together."""
    replica = replica_of(request)
    shown, next_cursor = page(replica.coach.league().teams(q), lambda team: team.id, cursor, limit)
    return {
        "teams": [to_json_value(team) for team in shown],
        "next_cursor": next_cursor,
        "simulated": replica.model_loader.simulated,
    }


@for_servers.get("/teams/{id}/advice", response_model=responses.Advice)
def get_advice(request: Request, id: PathId) -> Any:
    """What each of the team's players might change. `status` says why where there is nothing."""
    replica = replica_of(request)
    with blaming("id"):
        _, team = replica.coach.league().team(id)
    return to_json_value(team) | {"simulated": replica.model_loader.simulated}
