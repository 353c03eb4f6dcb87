"""Which quests a player may be offered now."""

from collections.abc import Callable

import numpy as np

from playwise.core.arrays import Ints, Mask
from playwise.quests.attempts import COMPLETE, Attempts
from playwise.quests.catalog import Catalog


def eligibility(
    catalog: Catalog,
    history: Attempts,
    *,
    now: float | None,
    level: float | None,
    excluded: Ints,
    candidates: Ints | None,
    repeat_completed: bool,
) -> Callable[[Ints], Mask]:
    """A test for quests. A rule on time or level is passed where that is not known."""
    blocked = catalog.withdrawn.copy()
    blocked[excluded] = True
    if candidates is not None:
        blocked |= np.bincount(candidates, minlength=len(catalog)) == 0
    moment = np.nan if now is None else now
    rank = np.nan if level is None else level

    completions = history[history.outcome == COMPLETE]
    wait = catalog.repeat_after[completions.quest]
    once_only = np.isnan(wait) & (not repeat_completed)
    blocked[completions.quest[once_only | (completions.time + wait > moment)]] = True

    quest, required = catalog.prerequisites
    if len(quest):
        blocked[quest[~np.isin(required, completions.quest, kind="table")]] = True

    def allows(quests: Ints) -> Mask:
        out_of_season = (catalog.opens[quests] > moment) | (catalog.closes[quests] <= moment)
        return ~(blocked[quests] | out_of_season | (catalog.min_level[quests] > rank))

    return allows
