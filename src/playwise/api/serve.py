import os
from collections.abc import Callable
from os import PathLike

from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.errors import PlaywiseError
from playwise.engine.fitting import ModelSpec
from playwise.service.server import listening, run
from playwise.store.database import Database

_MOST_WORKERS = 256


def serve(
    *,
    db: str | PathLike[str] | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    config: Config = None,
    settings: Overrides = None,
    seed: int = 0,
    on_ready: Callable[[str, str | None], object] | None = None,
) -> None:
    """Run the service until the process gets SIGINT or SIGTERM.

    `db` is a SQLite file or a PostgreSQL URL: by default $PLAYWISE_DB, or else playwise.db.
    `workers` is the number of processes, which share each model's memory.
    `on_ready` is called with the service's URL, and with a new admin key where the database had none.
    Without `on_ready` no key is made, since nobody would see it: set $PLAYWISE_ADMIN_KEY instead.
    """
    chosen = load_settings(config, settings)
    if not 1 <= workers <= _MOST_WORKERS:
        raise PlaywiseError(
            f"{workers} workers cannot serve.", f"Ask for 1 to {_MOST_WORKERS}: one for each core."
        )
    if workers > 1 and os.name != "posix":
        raise PlaywiseError(
            "Several workers need Linux or macOS.", "Run several servers on one database instead."
        )
    # A slip in the model's name or a taken port should leave no database behind.
    ModelSpec.of(chosen.service.model)
    with listening(host, port) as listener, Database.open(db) as database:
        run(database, chosen, listener, seed, workers, on_ready)
