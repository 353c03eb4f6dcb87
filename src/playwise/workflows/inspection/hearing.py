"""The library's warnings as values."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Ear(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: list[logging.LogRecord] = []
        self.thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if threading.get_ident() == self.thread:
            self.heard.append(record)


@contextmanager
def hearing() -> Iterator[list[logging.LogRecord]]:
    """The warnings that this thread logs meanwhile. They still reach the caller's own handlers."""
    logger, ear = logging.getLogger("playwise"), _Ear()
    logger.addHandler(ear)
    try:
        yield ear.heard
    finally:
        logger.removeHandler(ear)
