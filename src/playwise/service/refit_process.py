"""The process in which the service runs one refit, so that it takes neither its memory nor its GIL."""

import logging
import shutil
import tempfile
from datetime import UTC, datetime
from functools import partial

from playwise.config.settings import Settings
from playwise.service import subprocesses
from playwise.service.log_format import json_logs
from playwise.store import refits
from playwise.store.database import Database
from playwise.workflows.refit import refit

logger = logging.getLogger("playwise.service.refit_process")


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
