from collections.abc import Sequence
from os import PathLike

from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.progress import Progress, silent
from playwise.sources.bungie.fetch import Fetched
from playwise.workflows.bungie_fetch import fetch_matches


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
    """Download Destiny 2's weapons and players' PvP reports. The key is read from $BUNGIE_API_KEY.

    Args:
        names: Bungie names, such as "Name#0123". Without any, only the weapons are downloaded.
        out: The folder to fill. Calling again with the same one resumes, and adds matches played since.
        limit: Only so many of each named player's latest matches.
        widen: A budget of further reports, from the histories of teammates and opponents.
        config, settings, progress: As in every function: see `help(playwise)`.
            `coach.modes`, `coach.since` and `coach.until` choose the matches, as they do for the coach.
    """
    return fetch_matches(
        load_settings(config, settings), names, out=out, limit=limit, widen=widen, progress=progress or silent
    )
