"""Checking the ranks that a caller asks for."""

import logging
from numbers import Integral

from playwise.core.errors import PlaywiseError

logger = logging.getLogger(__name__)


def clamp_rank(rank: object, limit: int, name: str) -> int:
    """`rank`, lowered to `limit` with a note if it is higher."""
    if isinstance(rank, bool) or not isinstance(rank, Integral) or int(rank) < 1:
        raise PlaywiseError(f"The {name} is {rank!r}.", "Give a whole number of at least 1.")
    if int(rank) > limit:
        logger.warning("The %s %d is more than the data allows; using %d.", name, rank, limit)
    return min(int(rank), limit)
