"""One refit, in a process of its own: read a snapshot, fit, upload, swap."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Literal

import polars as pl
from sqlalchemy import Connection

from playwise.config.settings import Settings
from playwise.core.errors import PlaywiseError
from playwise.engine.fitting import ModelSpec, ServingModel, fit_specs
from playwise.engine.live_loop import Engine
from playwise.service import subprocesses
from playwise.service.log_format import json_logs
from playwise.store import models, refits, state
from playwise.store.database import Database
from playwise.store.storage import SqlStorage

logger = logging.getLogger("playwise.service.refit_process")

_CLOCK_SLACK = timedelta(days=1)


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
    engine = Engine(storage, database.read(models.default_spec), roles=settings.input, seed=seed, clock=clock)
    default, specs, snapshot = engine.default, engine.specs(), engine.snapshot()
    # One device with a wrong clock would move the log's end, and make all other play look long past.
    is_future = (pl.col("time") > snapshot.time + _CLOCK_SLACK).fill_null(False)
    snapshot = replace(snapshot, plays=snapshot.plays.filter(~is_future))
    result = fit_specs(specs, snapshot, {} if cold else _earlier(database, specs, erasures))
    for spec in specs:
        if spec.key in result.models:
            models.stage(database, number, spec, result.models[spec.key], erasures, clock())
    notes = [f"{key} failed: {why}" for key, why in result.failed.items()]
    notes += [f"{key} is waiting for data: {why}" for key, why in result.waiting.items()]

    def swap(connection: Connection) -> None:
        state.lock(connection)
        if default.key in result.models:
            state.put_document(connection, "last_default", models.spec_document(default))
        in_use = {spec.key for spec in (*specs, models.default_spec(connection))}
        in_use |= set(filter(None, [models.stand_in_key(connection)]))
        models.publish(connection, number, in_use, result.failed, erasures)

    database.write(swap)
    models.delete_retired(database)
    status: Literal["done", "failed"] = "failed" if result.failed else "done"
    database.write(refits.finish, number, status, " ".join(notes) or None, clock())


def _earlier(database: Database, specs: Sequence[ModelSpec], erasures: int) -> dict[str, ServingModel]:
    """A fit from before an erasure is no start, since what it learned from that player would live on."""
    found = {}
    for fit in database.read(models.versions, ["serving"]):
        try:
            if fit.erasures == erasures and fit.spec.key in {spec.key for spec in specs}:
                found[fit.spec.key] = models.load(database, fit)
        except PlaywiseError as error:
            logger.warning("Starting cold, since %s cannot be loaded: %s", fit.version, error.cause)
    return found


def main() -> None:
    job = subprocesses.read_job()
    tempfile.tempdir = job["scratch"]
    subprocesses.exit_with_parent(lambda: shutil.rmtree(job["scratch"], ignore_errors=True))
    clock = partial(datetime.now, UTC)
    with json_logs(), Database.open(job["url"], create=False) as database:
        try:
            settings = Settings.model_validate(job["settings"])
            refit(database, job["refit"], settings, cold=job["cold"], seed=job["seed"], clock=clock)
        except Exception as error:
            logger.exception("Refit %d failed.", job["refit"])
            message = " ".join(str(error).split())[:1000] or type(error).__name__
            database.write(refits.finish, job["refit"], "failed", message, clock())


if __name__ == "__main__":
    main()
