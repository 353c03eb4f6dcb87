"""The callback by which long work reports its progress."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int | None], None]
"""Called with a stage's name, the steps done, and the steps in all (None when not known)."""


def silent(stage: str, done: int, total: int | None) -> None:
    """Report progress to nobody."""
