"""Everything that goes to stderr: notes, warnings and progress."""

import logging
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from playwise.core.progress import Progress

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES = 5.0


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that an id cannot steer the terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def note(text: str) -> None:
    sys.stderr.write(printable(text) + "\n")


class NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(("Warning: " if record.levelno >= logging.WARNING else "") + self.format(record))


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """A bar on a terminal; elsewhere a line every few seconds, so that logs stay short."""
    if not sys.stderr.isatty():
        yield _occasional_lines()
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)


def _occasional_lines() -> Progress:
    last = time.monotonic()

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            note(f"{stage}: {done:,}" + (f" of {total:,}" if total else ""))

    return show
