"""Quest recommendations, team coaching and bucket tests from a game's own telemetry."""

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

from playwise.core.errors import PlaywiseError

if TYPE_CHECKING:
    pass

__all__ = ["PlaywiseError"]

# Each name loads with its module on first use, which keeps `import playwise` and `--help` quick.
_HOMES: dict[str, str] = {}

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"playwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
