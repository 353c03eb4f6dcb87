"""What every page's request passes: the session, and for a form the proof that our own page sent it."""

import hashlib
import hmac
from collections import defaultdict
from typing import Literal
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from playwise.service import limits
from playwise.service.auth import Caller
from playwise.service.dashboard.rendering import redirect, render_page
from playwise.service.errors import HANDLED_ERRORS, ApiError, as_api_error
from playwise.service.middleware import Handler, read_body, replica_of
from playwise.store import keys

COOKIE = "playwise_session"
LOGIN = "/dashboard/login"

Audience = Literal["anyone", "visitors", "admins"]
"""Visitors are anyone where `service.public_teams` is set, and else admins."""


def pages_for(audience: Audience) -> APIRouter:
    class PageRoute(APIRoute):
        def get_route_handler(self) -> Handler:
            route = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                try:
                    if not await _authorize(request, audience):
                        return redirect(LOGIN)
                    async with replica_of(request).page_turns[audience]:
                        return await route(request)
                except HANDLED_ERRORS as error:
                    api_error = as_api_error(error)
                    page = render_page(request, "error.html", api_error.status, api_error=api_error)
                    page.headers.update(api_error.headers or {})
                    return page

            return guarded

    return APIRouter(route_class=PageRoute, include_in_schema=False)


def form_of(request: Request) -> defaultdict[str, str]:
    return request.scope["form"]


def csrf_token(cookie: str) -> str:
    """What forms carry. Another site can make a browser send the cookie, but can read neither."""
    return hashlib.sha256(b"form " + cookie.encode(errors="replace")).hexdigest()


async def _authorize(request: Request, audience: Audience) -> bool:
    replica, cookie = replica_of(request), request.cookies.get(COOKIE, "")
    settings, address = replica.settings.service, request.client and request.client.host
    request.scope["csrf"] = csrf_token(cookie)
    if audience == "anyone":
        if request.method == "POST":
            replica.rates.admit(("login", address), limits.LOGINS_A_SECOND)
    elif cookie and (
        key := await run_in_threadpool(replica.database.read, keys.by_session, cookie, replica.clock())
    ):
        request.scope["caller"] = Caller(key.role, key.id)
    elif audience == "visitors" and settings.public_teams:
        replica.rates.admit(("visitor", address), settings.player_rate)
    else:
        return False
    if request.method == "POST":
        text = (await read_body(request, limits.SMALL_BODY_BYTES)).decode(errors="replace")
        form = request.scope["form"] = defaultdict(str, parse_qsl(text))
        proven = cookie and hmac.compare_digest(form["csrf"].encode(), csrf_token(cookie).encode())
        # The header also stops a neighbouring host, which could have planted a cookie of its own.
        if not proven or request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
            raise ApiError(
                403, "forbidden", "The form is out of date or came from another site. Open its page again."
            )
    return True
