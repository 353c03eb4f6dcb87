"""Downloads the Destiny 2 matches that the coach's settings select."""

from collections.abc import Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path

from playwise.config.settings import Settings
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress
from playwise.sources.bungie.cache import FetchFolder
from playwise.sources.bungie.client import BungieClient, key_from_environment
from playwise.sources.bungie.endpoints import split_name
from playwise.sources.bungie.fetch import Fetched, Fetcher, MatchSelection
from playwise.sources.bungie.modes import mode_numbers


def fetch_matches(
    settings: Settings,
    names: str | Sequence[str],
    *,
    out: str | PathLike[str],
    limit: int | None,
    widen: int,
    progress: Progress,
) -> Fetched:
    players = [split_name(str(name)) for name in ([names] if isinstance(names, str) else names)]
    if limit is not None:
        _check_count("limit", limit, minimum=1)
    _check_count("widen", widen, minimum=0)
    coach = settings.coach
    selection = MatchSelection(
        modes=mode_numbers(coach.modes), since=coach.since, until=coach.until, limit=limit, widen=widen
    )
    folder = FetchFolder(Path(out))
    with closing(BungieClient(key_from_environment(), coach.bungie)) as client:
        return Fetcher(client, folder, selection, progress).run(players)


def _check_count(option: str, value: object, *, minimum: int) -> None:
    if not isinstance(value, int) or value < minimum:
        raise PlaywiseError(f"{option} = {value!r} is not allowed.", f"Give a whole number from {minimum}.")
