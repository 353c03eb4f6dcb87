"""Health checks and metrics. None needs a key, and none tells anything about a player."""

from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import PlainTextResponse

from playwise.service.middleware import replica_of
from playwise.service.schemas import responses
from playwise.store import state

for_anyone = APIRouter(tags=["Operations"], generate_unique_id_function=lambda route: route.name)


@for_anyone.get("/healthz", response_model=responses.Status)
async def health() -> Any:
    """The process is alive. It does not ask the database, so an outage restarts no replica."""
    return {"status": "ok"}


@for_anyone.get("/readyz", response_model=responses.Status, responses={503: {"model": responses.ErrorReply}})
def readiness(request: Request) -> Any:
    """The models are loaded and the database answers."""
    replica_of(request).database.read(state.revisions)
    return {"status": "ok"}


@for_anyone.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Response(replica_of(request).metrics.text(), media_type=CONTENT_TYPE_LATEST)
