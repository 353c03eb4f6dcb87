"""Which quests a player may be offered now."""

from collections.abc import Callable

import numpy as np

from playwise.core.arrays import Ints, Mask
from playwise.quests.data import kernels
from playwise.quests.data.attempts import COMPLETE, Attempts
from playwise.quests.data.catalog import Catalog


def eligibility(
    catalog: Catalog,
    history: Attempts,
    *,
    now: float | None,
    level: float | None,
    excluded: Ints,
    candidates: Ints | None,
    among: Mask | None,
    repeat_completed: bool,
) -> Callable[[Ints], Mask]:
    """A test for quests, whose cost follows the history and the quests tested, and not the catalog.

    A rule on time or level is passed where that is not known.
    """
    seconds = np.nan if now is None else float(now)
    player_level = np.nan if level is None else float(level)
    rules, completed = catalog.rules, history.outcome == COMPLETE
    marks = kernels.mark_quests(
        history.quest, completed, history.time, catalog.repeat_after, excluded, seconds, repeat_completed
    )

    def allows(quests: Ints) -> Mask:
        allowed = kernels.allowed(quests.astype(np.int32, copy=False), rules, marks, seconds, player_level)
        if among is not None:
            allowed &= among[quests]
        if candidates is not None:
            allowed &= np.isin(quests, candidates)
        return allowed

    return allows
