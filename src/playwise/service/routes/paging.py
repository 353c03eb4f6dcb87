"""Lists, a page at a time."""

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
    """In order of id, so that nothing is skipped or repeated when the list changes between pages."""
    later = sorted((item for item in items if id_of(item) > cursor), key=id_of)
    return later[:limit], id_of(later[limit - 1]) if len(later) > limit else None
