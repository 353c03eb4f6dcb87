"""Downloading Destiny 2 matches from Bungie's API."""

from collections.abc import Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path

from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress, silent
from playwise.sources.bungie.cache import Folder
from playwise.sources.bungie.client import Client, key_from_environment
from playwise.sources.bungie.endpoints import split_name
from playwise.sources.bungie.fetch import Fetch, Fetched, Wanted
from playwise.sources.bungie.modes import mode_numbers


def bungie_fetch(
    names: str | Sequence[str] = (),
    *,
    out: str | PathLike[str],
    limit: int | None = None,
    widen: int = 0,
    config: Config = None,
    settings: Overrides = None,
    progress: Progress | None = None,
) -> Fetched:
    """Download the weapons, and the PvP reports of the players `names` ("Name#0123"), into the folder `out`.

    `limit` keeps to each player's latest matches. `widen` is a budget of further reports, from the
    histories of teammates and opponents. The settings `coach.modes`, `coach.since` and `coach.until`
    choose matches as they do for the coach. The key is read from the variable BUNGIE_API_KEY.
    Calling again with the same folder resumes, and adds matches played since.
    """
    chosen = load_settings(config, settings).coach
    players = [split_name(str(name)) for name in ([names] if isinstance(names, str) else names)]
    for option, value, least in (("limit", 1 if limit is None else limit, 1), ("widen", widen, 0)):
        if not isinstance(value, int) or value < least:
            raise PlaywiseError(f"{option} = {value!r} is not allowed.", f"Give a whole number from {least}.")
    wanted = Wanted(
        modes=mode_numbers(chosen.modes), since=chosen.since, until=chosen.until, limit=limit, widen=widen
    )
    folder = Folder(Path(out))
    with closing(Client(key_from_environment(), chosen.bungie)) as client:
        return Fetch(client, folder, wanted, progress or silent).run(players)
