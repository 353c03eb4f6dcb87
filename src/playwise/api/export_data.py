from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from playwise.config.settings import Config, Overrides, load_settings
from playwise.store import archive
from playwise.store.database import Database


def export_data(
    *,
    out: str | PathLike[str],
    db: str | PathLike[str] | None = None,
    config: Config = None,
    settings: Overrides = None,
) -> dict[str, int]:
    """Write all the game's data in the service's database to the new folder `out`, and count its rows.

    It is of one moment, and the service can run meanwhile. `import_data` reads the folder back.
    """
    now, chosen = datetime.now(UTC), load_settings(config, settings)
    with Database.open(db, create=False) as database, database.snapshot() as connection:
        return archive.save(connection, Path(out), now, now - chosen.service.abandon_after)
