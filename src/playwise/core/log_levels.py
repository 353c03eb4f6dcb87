"""Changing what is logged for the length of one command."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager


@contextmanager
def logging_at(levels: Mapping[str, int]) -> Iterator[None]:
    """Set loggers' levels by name, and put them back: a command may run inside a longer-lived program."""
    with ExitStack() as restoring:
        for name, level in levels.items():
            logger = logging.getLogger(name)
            restoring.callback(logger.setLevel, logger.level)
            logger.setLevel(level)
        yield
