"""Which attempts a fit may see, and which of the others are put to the models."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
import polars as pl

from playwise.core.errors import PlaywiseError, suggest
from playwise.core.notes import inform, warn
from playwise.quests.settings import EvaluateSettings

_FIRST_TRY = pl.struct("player_id", "quest_id").is_first_distinct()
_TIMED = pl.col("time").is_not_null()


@dataclass(frozen=True, slots=True)
class Split:
    kind: Literal["time", "last", "random"]
    rows: pl.DataFrame
    """The attempts in order, with `held` (kept from the fit) and `asked` (put to the models)."""
    cutoff: datetime | None = None

    @property
    def training(self) -> pl.DataFrame:
        return self.rows.filter(~pl.col("held")).drop("held", "asked")


def split_attempts(ordered: pl.DataFrame, kind: str, settings: EvaluateSettings, seed: int) -> Split:
    if kind not in ("time", "last"):
        raise PlaywiseError(f'There is no split "{kind}".', suggest(kind, ("time", "last")))
    ordered = _with_ties_shuffled(ordered, seed)
    if ordered["time"].drop_nulls().n_unique() < 2:
        warn(
            f"The log has no times to split by, so a random {settings.held_out_share:.0%} of each player's "
            "quests is held out. That flatters every model, which then knows what the player did later."
        )
        return _at_random(ordered, settings.held_out_share, seed)
    if untimed := ordered["time"].null_count():
        inform(f"{untimed:,} rows have no time: they count as history, and are never asked about.")
    return (
        _by_time(ordered, settings.held_out_share) if kind == "time" else _last(ordered, settings.min_quests)
    )


def _with_ties_shuffled(ordered: pl.DataFrame, seed: int) -> pl.DataFrame:
    """A player's quests of one moment in a random order, whatever the file's. Tries at one quest keep theirs.

    In a file that is sorted by quest, a model could otherwise foresee the sorting.
    """
    moment = ("player_id", "time")
    rows = ordered.select(*moment, "quest_id").with_row_index("row").filter(_TIMED)
    tied = rows.filter(pl.col("quest_id").n_unique().over(moment) > 1)
    if tied.is_empty():
        return ordered
    if 20 * tied.height > ordered.height:
        inform(
            f"{tied.height:,} rows share their time with another of the player's, so their order is drawn."
        )
    cells = tied.select(*moment, "quest_id").unique().sort(*moment, "quest_id")
    cells = cells.with_columns(draw=np.random.default_rng(seed).random(cells.height))
    drawn = tied.join(cells, on=[*moment, "quest_id"]).sort(*moment, "draw", "row")["row"]
    order = np.arange(ordered.height)
    order[tied.sort(*moment, "row")["row"].to_numpy()] = drawn.to_numpy()
    return ordered[order]


def _by_time(ordered: pl.DataFrame, share: float) -> Split:
    times = ordered["time"].drop_nulls()
    # Rows of one moment stay together, and at least one moment falls on each side.
    later = times.filter(times > times[max(math.ceil(len(times) * (1 - share)) - 1, 0)])
    cutoff = later[0] if len(later) else times[-1]
    held = (pl.col("placed") >= cutoff).fill_null(False)
    return Split("time", ordered.with_columns(held=held, asked=held & _TIMED), cutoff)


def _last(ordered: pl.DataFrame, min_quests: int) -> Split:
    """Hold out each player's attempts from their first try at the last quest that they took up."""
    rows = ordered.with_row_index("row").with_columns(new=_FIRST_TRY & _TIMED)
    rows = rows.with_columns(quests=pl.col("new").sum().over("player_id"))
    if not (rows["quests"] >= min_quests).any():
        inform(f"No player has {min_quests} quests, so all who have two are asked about.")
        min_quests = 2
    last = pl.when("new").then("row").max().over("player_id")
    enough = pl.col("quests") >= min_quests
    rows = rows.with_columns(held=enough & (pl.col("row") >= last), asked=enough & (pl.col("row") == last))
    return Split("last", rows.drop("row", "new", "quests"))


def _at_random(ordered: pl.DataFrame, share: float, seed: int) -> Split:
    """All of a player's attempts at one quest fall on the same side."""
    first_tries = ordered.select(_FIRST_TRY).to_series().to_numpy()
    cells = np.flatnonzero(first_tries)
    count = min(math.ceil(share * len(cells)), len(cells) - 1)
    asked = np.zeros(ordered.height, bool)
    asked[np.random.default_rng(seed).choice(cells, count, replace=False)] = True
    rows = ordered.with_columns(asked=asked)
    return Split("random", rows.with_columns(held=pl.col("asked").any().over("player_id", "quest_id")))
