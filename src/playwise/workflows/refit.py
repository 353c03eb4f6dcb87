"""The service's refit: load the serving fits, have the engine refit, upload the results, and swap them in."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from sqlalchemy import Connection

from playwise.config.settings import Settings
from playwise.core.errors import PlaywiseError
from playwise.core.notes import warn
from playwise.engine.fitting import ServingModel
from playwise.engine.live_loop import Engine
from playwise.sources.clocks import collecting_clock_notes
from playwise.store import models, refits, state
from playwise.store.database import Database
from playwise.store.storage import SqlStorage


def refit(
    database: Database,
    number: int,
    settings: Settings,
    *,
    cold: bool,
    seed: int,
    clock: Callable[[], datetime],
) -> None:
    """Do the refit that has been claimed as `number`, and record how it ended."""
    # Read before the log, so that an erasure in between is taken to have come too late for this fit.
    erasures = database.read(state.revisions).erasures
    storage = SqlStorage(database, abandon_after=settings.service.abandon_after, clock=clock)
    default = database.read(models.default_spec)
    engine = Engine(storage, default, roles=settings.input, seed=seed, clock=clock)
    if not cold:
        engine.serve(_warm_starts(database, set(engine.specs()), erasures), default)
    with collecting_clock_notes() as wrong_clocks:
        result = engine.refit()
    for key, fitted in result.models.items():
        models.stage(database, number, result.specs[key], fitted, erasures, clock())
    notes = [f"{key} failed: {why}" for key, why in result.failed.items()]
    notes += [f"{key} is waiting for data: {why}" for key, why in result.waiting.items()]
    notes += [note.text for note in wrong_clocks]

    def swap(connection: Connection) -> None:
        state.lock(connection)
        if default.key in result.models:
            state.put_document(connection, "last_default", models.spec_document(default))
        in_use = {*result.specs, models.default_spec(connection).key, models.stand_in_key(connection)}
        models.publish(connection, number, in_use, result.failed, erasures)

    database.write(swap)
    models.delete_retired(database)
    status: Literal["done", "failed"] = "failed" if result.failed else "done"
    database.write(refits.finish, number, status, " ".join(notes) or None, clock())


def _warm_starts(database: Database, keys: set[str], erasures: int) -> dict[str, ServingModel]:
    """A fit from before an erasure is no start, since what it learned from that player would live on."""
    found = {}
    for key, fit in database.read(models.serving).items():
        try:
            if fit.erasures == erasures and key in keys:
                found[key] = models.load(database, fit)
        except PlaywiseError as error:
            warn(f"Starting cold, since {fit.version} cannot be loaded: {error.cause}")
    return found
