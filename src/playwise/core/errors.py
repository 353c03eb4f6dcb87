"""`PlaywiseError`, the one kind of error that users are meant to see, and suggestions for its remedy."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

MEMORY_REMEDY = "Give it more memory, or choose a lighter model."


class PlaywiseError(Exception):
    """Something that the user can mend: what went wrong, and what to do about it."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"

    def __reduce__(self) -> tuple[Any, ...]:
        """Makes it picklable, whatever a subclass's `__init__` takes."""
        return type(self).__new__, (type(self), *self.args), self.__dict__


class NewerFormat(PlaywiseError):
    def __init__(self, name: object, version: int, newest: int) -> None:
        super().__init__(
            f"{name} is from a newer Playwise: its format is version {version}, "
            f"and this one reads up to {newest}.",
            "Upgrade Playwise.",
        )


def plain_cause(error: BaseException) -> str:
    """Whole sentences on one line, for work in the background whose failure is shown on a page."""
    detail = " ".join(str(error).split())[:1000]
    if isinstance(error, PlaywiseError):
        return detail
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return f"It ran out of memory{f' ({detail})' if detail else ''}. {MEMORY_REMEDY}"
    return f"It met an unexpected {type(error).__name__}{f' ({detail})' if detail else ''}. The log has more."


def nearest(name: str, known: Iterable[str], count: int = 1) -> list[str]:
    """The known names that `name` may be a typo for, best first, whatever the letter case."""
    folded = {option.casefold(): option for option in known}
    return [folded[match] for match in get_close_matches(name.casefold(), folded, n=count, cutoff=0.5)]


def suggest(name: str, known: Iterable[str]) -> str:
    """A remedy for an unknown name: the nearest known one, or else the choices."""
    options = list(known)
    if close := nearest(name, options):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(options[:20])}{', ...' if len(options) > 20 else ''}."
