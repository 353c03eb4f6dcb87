"""The endpoints of Bungie's API that are used: accounts, characters, histories, reports and the manifest."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from typing import Any, TypeVar

import msgspec

from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress
from playwise.sources.bungie.client import BungieClient, Refused, Reply, Retryable
from playwise.sources.bungie.manifest import ITEMS, Manifest, read_manifest
from playwise.sources.bungie.schemas import Account, Document, Schema

T = TypeVar("T")

NO_ACCOUNT, NO_REPORT, PRIVATE = 1601, 1653, 1665

_PAGE = 250
_NOT_AS_ASKED = "the reply was not what was asked for"


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    id: str
    time: datetime | None
    modes: frozenset[int]


class _Characters(Schema):
    data: dict[str, Any] | None = None


class _Profile(Schema):
    characters: _Characters | None = None


class _Paths(Schema):
    json_world_component_content_paths: dict[str, dict[str, str]]


def split_name(text: str) -> tuple[str, int]:
    """A Bungie name's two parts. The name may itself hold a #."""
    found = re.fullmatch(r"(.*\S)\s*#\s*([0-9]{1,4})", text.strip())
    if not found or found[1].encode(errors="ignore").decode() != found[1]:
        raise PlaywiseError(
            f'"{text.encode(errors="replace").decode()}" is not a Bungie name.',
            'Write it with its code, and in quotes if it has spaces: "Some Name#0123".',
        )
    return found[1], int(found[2])


def accounts(client: BungieClient, name: str, code: int) -> list[Account]:
    """A player's accounts: one under cross save, and otherwise one for each platform."""
    url = f"{client.settings.api_url}/Destiny2/SearchDestinyPlayerByBungieName/-1/"
    try:
        found = client.call(
            url, _parser_for(list[Account]), post={"displayName": name, "displayNameCode": code}
        )
    except Refused as refused:
        if refused.code != NO_ACCOUNT:
            raise
        return []
    found = [account for account in found if account.membership_id]
    return [account for account in found if account.membership_type == account.platform] or found


def characters(client: BungieClient, account: Account) -> list[str]:
    url = f"{client.settings.api_url}/Destiny2/{account.platform}/Profile/{account.membership_id}/"
    component = client.call(f"{url}?components=200", _parser_for(_Profile)).characters
    # A private component comes as a success without data.
    if component is None or component.data is None:
        raise Refused(PRIVATE, "the characters are private")
    return [id for id in component.data if re.fullmatch("[0-9]{1,20}", id)]


def history(client: BungieClient, account: Account, character: str, mode: int) -> Iterator[HistoryEntry]:
    """A character's matches, newest first. A page is asked for only when it is needed."""
    owner = f"{client.settings.api_url}/Destiny2/{account.platform}/Account/{account.membership_id}"
    seen = set[str]()
    for page in count():
        url = f"{owner}/Character/{character}/Stats/Activities/?mode={mode}&count={_PAGE}&page={page}"
        before = len(seen)
        for activity in client.call(url, _parser_for(Document)).activities or ():
            # A match that ends meanwhile shifts every page by one, so an entry can come twice.
            details = activity.activity_details
            if details and str(details.instance_id) not in seen:
                seen.add(str(details.instance_id))
                yield HistoryEntry(str(details.instance_id), activity.time, details.all_modes)
        if len(seen) == before:
            return


def report(client: BungieClient, id: str) -> bytes:
    """The reply as it came, once it is known to be this match's report."""

    def checked(reply: Reply) -> bytes:
        details = reply.response.get("activityDetails") if isinstance(reply.response, dict) else None
        if not isinstance(details, dict) or str(details.get("instanceId")) != id:
            raise Retryable(_NOT_AS_ASKED)
        return reply.body

    return client.call(f"{client.settings.reports_url}/Destiny2/Stats/PostGameCarnageReport/{id}/", checked)


def manifest(client: BungieClient, cached: Manifest | None, progress: Progress) -> Manifest:
    """The weapons, which are downloaded only if Bungie's items are not those that `cached` came from."""
    paths = client.call(f"{client.settings.api_url}/Destiny2/Manifest/", _parser_for(_Paths))
    if (source := paths.json_world_component_content_paths.get("en", {}).get(ITEMS)) is None:
        raise Refused(0, f"its manifest lists no {ITEMS}")
    if cached and cached.source == source:
        return cached

    def reduced(file: Any) -> Manifest:
        try:
            return replace(read_manifest(file, ITEMS), source=source)
        except PlaywiseError as error:
            raise Retryable(error.cause.rstrip(".")) from None

    return client.download(
        source, reduced, lambda size: progress("Downloading weapons (MB)", size // 10**6, None)
    )


def _parser_for(kind: type[T]) -> Callable[[Reply], T]:
    def parse(reply: Reply) -> T:
        try:
            return msgspec.convert({} if reply.response is None else reply.response, kind, strict=False)
        except (msgspec.ValidationError, ValueError):
            raise Retryable(_NOT_AS_ASKED) from None

    return parse
