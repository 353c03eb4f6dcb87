"""Keyset pagination for the routes that list things, and the parameter types that routes share."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

from fastapi import Path, Query

from playwise.service import limits
from playwise.store.schema import ID_LENGTH

T = TypeVar("T")

Cursor = Annotated[str, Query(max_length=ID_LENGTH, description="The last page's next_cursor.")]
Limit = Annotated[int, Query(ge=1, le=limits.PAGE)]
PathId = Annotated[str, Path(min_length=1, max_length=ID_LENGTH)]


def page(
    items: Sequence[T], id_of: Callable[[T], str], cursor: str, limit: int
) -> tuple[list[T], str | None]:
    """A page and the next cursor. In order of id, so that a change to the list skips and repeats nothing."""
    later = sorted((item for item in items if id_of(item) > cursor), key=id_of)
    shown = later[:limit]
    return shown, id_of(shown[-1]) if len(later) > limit else None
