"""Which older fits of a model are kept when a refit replaces it."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwise.store.models import ModelVersion

MOST = 4
_OLDEST_KEPT_FOR = timedelta(days=7)


def to_keep(
    older: Sequence["ModelVersion"], protected: Collection[str], now: datetime, *, scheduled: bool
) -> list["ModelVersion"]:
    """Of `older`, the newest first. The one that was serving always stays, as do the `protected` versions.

    A scheduled refit drops the rest. One that somebody asked for does not: they may be trying to mend a bad
    model, and the good one is from before their first try.
    """
    needed = [fit for fit in older if fit.status == "serving" or fit.version in protected]
    spare = [] if scheduled else [fit for fit in older if fit not in needed]
    while spare and len(needed) + len(spare) > MOST:
        spare.remove(_least_useful(spare, now))
    return needed + spare


def _least_useful(spare: Sequence["ModelVersion"], now: datetime) -> "ModelVersion":
    """The two oldest stay longest: what served before the first try, and the restore point of that time."""
    for fit, before in pairwise(spare[:-1]):
        if (fit.summary, fit.catalog_revision) == (before.summary, before.catalog_revision):
            return fit  # Fitted on the same data.
    if now - spare[-1].fitted_at > _OLDEST_KEPT_FOR:
        return spare[-1]
    return spare[-3:][0]
