"""The service's log: a JSON object a line, on stderr."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from playwise.core.log_levels import logging_at

_LEVELS = {"playwise": logging.INFO, "uvicorn.error": logging.WARNING, "sqlalchemy": logging.ERROR}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


@contextmanager
def json_logs() -> Iterator[None]:
    """Replace the loggers' handlers and levels for the length of the block."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    before = {logger: logger.handlers for logger in map(logging.getLogger, _LEVELS)}
    for logger in before:
        logger.handlers = [handler]
    try:
        with logging_at(_LEVELS):
            yield
    finally:
        for logger, handlers in before.items():
            logger.handlers = handlers
