"""Exports a snapshot of the service's database to a folder."""

from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from playwise.config.settings import Settings
from playwise.store import export_folder
from playwise.store.database import Database


def export_database(
    settings: Settings, *, db: str | PathLike[str] | None, out: str | PathLike[str]
) -> dict[str, int]:
    now = datetime.now(UTC)
    with Database.open(db, create=False) as database, database.snapshot() as connection:
        return export_folder.save(connection, Path(out), now, now - settings.service.abandon_after)
