"""Claims a refit when one is due, starts its process, and renews its lease until the process ends."""

import logging
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from tempfile import TemporaryDirectory

from playwise.config.settings import Settings
from playwise.core.errors import MEMORY_REMEDY, PlaywiseError, plain_cause
from playwise.core.files import writing_temporary_files
from playwise.service import subprocesses
from playwise.store import refits
from playwise.store.database import Database, Unavailable

logger = logging.getLogger(__name__)

DATABASE_FAILED = 75
"""The exit code of a refit that could not reach the database, even to say so. It is EX_TEMPFAIL."""

_TIME_LIMIT = timedelta(hours=12)
_NICENESS = 15
"""Low priority, so that requests come first, but not so low that a busy server starves the refit."""


@dataclass(slots=True)
class _Run:
    number: int
    process: subprocess.Popen[bytes]
    scratch: TemporaryDirectory[str]
    started_at: datetime
    renewed_at: datetime


class RefitScheduler:
    def __init__(
        self, database: Database, settings: Settings, replica: str, seed: int, clock: Callable[[], datetime]
    ) -> None:
        self._database, self._settings, self._replica = database, settings, replica
        self._seed, self._clock = seed, clock
        self._run: _Run | None = None

    def tick(self) -> None:
        now = self._clock()
        if self._run is not None:
            self._watch(self._run, now)
            return
        claim = (self._replica, now, self._settings.service.refit_every)
        if not self._database.read(refits.is_due, *claim):
            return
        with self._database.long_call():  # It may delete the upload of a refit that was lost.
            refit = self._database.write(refits.claim, *claim)
        if refit:
            self._start(refit["id"], refit["cold"], now)

    def close(self) -> None:
        """Leave a refit in progress to the next replica that runs."""
        if (run := self._run) is not None:
            self._end(run)
            with suppress(Unavailable):
                self._database.write(refits.give_up, run.number, self._clock())

    def _start(self, number: int, cold: bool, now: datetime) -> None:
        try:
            with writing_temporary_files():
                scratch = TemporaryDirectory(prefix="playwise-refit-")
            job = {
                "url": self._database.url.render_as_string(hide_password=False),
                "refit": number,
                "cold": cold,
                "settings": self._settings.model_dump(mode="json", include={"input", "service"}),
                "seed": self._seed,
                "scratch": scratch.name,
            }
            process = subprocesses.start("playwise.service.refit_process", job, niceness=_NICENESS)
        except (OSError, PlaywiseError) as error:
            logger.exception("Refit %d could not start.", number)
            self._database.write(refits.fail, number, f"It could not start. {plain_cause(error)}", now)
            return
        self._run = _Run(number, process, scratch, now, now)
        logger.info("Refit %d started.", number, extra={"fields": {"refit": number, "pid": process.pid}})

    def _watch(self, run: _Run, now: datetime) -> None:
        code = run.process.poll()
        if code is not None:
            why = _why_it_ended(code)
        elif now - run.started_at > _TIME_LIMIT:
            why = f"It was stopped after {_TIME_LIMIT.total_seconds() / 3600:g} hours."
        elif now - run.renewed_at < refits.LEASE / 10 or self._renew_lease(run, now):
            return
        else:
            why = "It was given up for lost."
        # This changes nothing where the refit has already recorded its own end.
        with self._database.long_call():
            if code == DATABASE_FAILED:
                self._database.write(refits.give_up, run.number, now, why)
            else:
                self._database.write(refits.fail, run.number, why, now)
        self._end(run)
        refit = self._database.read(refits.read, run.number)
        level = logging.INFO if refit["status"] == "done" else logging.ERROR
        logger.log(
            level, "Refit %d: %s.", run.number, refit["status"], extra={"fields": {"note": refit["message"]}}
        )

    def _renew_lease(self, run: _Run, now: datetime) -> bool:
        held = self._database.write(refits.renew, run.number, now)
        run.renewed_at = now
        return held

    def _end(self, run: _Run) -> None:
        with run.process as process:
            process.kill()
        run.scratch.cleanup()
        self._run = None


def _why_it_ended(code: int) -> str:
    """For a process that did not say. The system and native libraries end one thus when memory runs out."""
    if code == DATABASE_FAILED:
        return "The database stopped answering."
    how = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
    return f"Its process {how}, most likely because it ran out of memory. {MEMORY_REMEDY} The log has more."
