"""Checks on the numbers that both factorizations take."""

import logging
from numbers import Integral

import numpy as np

from playwise.core.errors import PlaywiseError

logger = logging.getLogger(__name__)


def whole_number(value: object, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise PlaywiseError(f"The {name} is {value!r}.", f"Give a whole number of at least {least}.")
    return int(value)


def clamp_rank(rank: object, limit: int, name: str) -> int:
    """`rank`, lowered to `limit` with a note if it is higher."""
    asked = whole_number(rank, name, least=1)
    if asked > limit:
        logger.warning("The %s %d is more than the data allows; using %d.", name, asked, limit)
    return min(asked, limit)


def seeded_rng(seed: object) -> np.random.Generator:
    return np.random.default_rng(whole_number(seed, "seed", least=0))
