"""What a user can say about how their files are to be read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from playwise.core.progress import Progress, silent
from playwise.core.settings import Section

Outcome: TypeAlias = Literal["complete", "fail", "abandon"]


class InputSettings(Section):
    aspects: tuple[str, ...] | None = None
    """The log's columns to train on, instead of those found."""
    features: tuple[str, ...] = ()
    context: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadOptions:
    columns: Mapping[str, str] = field(default_factory=dict)
    """Field to column, as `--map` gives it."""
    skip_bad_rows: bool = False
    outcomes: Mapping[str, Outcome] = field(default_factory=dict)
    settings: InputSettings = field(default_factory=InputSettings)
    progress: Progress = silent
