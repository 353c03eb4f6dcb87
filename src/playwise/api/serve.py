from collections.abc import Callable
from os import PathLike

from playwise.config.settings import Config, Overrides, load_settings
from playwise.service.server import run_server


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

    Args:
        db: A SQLite file or a PostgreSQL URL. By default $PLAYWISE_DB, or else playwise.db.
        host: The address to listen on.
        port: The port to listen on; 0 takes any free one.
        workers: The number of processes, which share each model's memory.
        seed: Seeds the fits, the random picks and the coach.
        on_ready: Called with the service's URL, and with a new admin key where the database had none.
            Without it no key is made, since nobody would see it: set $PLAYWISE_ADMIN_KEY instead.
        config, settings: As in every function: see `help(playwise)`.
    """
    run_server(
        load_settings(config, settings),
        db=db,
        host=host,
        port=port,
        workers=workers,
        seed=seed,
        on_ready=on_ready,
    )
