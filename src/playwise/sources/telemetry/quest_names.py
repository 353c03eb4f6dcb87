"""One name for each quest, where a game's builds name it by different parameters or by none."""

from datetime import timedelta

import polars as pl

from playwise.core.notes import warn
from playwise.sources.bad_rows import shown

OTHER_NAME = "quest parameter:"
"""Begins a column with another parameter that may name the step's quest."""

_SAME_END = timedelta(seconds=5)
_QUEST = pl.col("quest_id")


def with_quests(steps: pl.DataFrame, parameters: list[str]) -> pl.DataFrame:
    """`steps`, which is in order of time, with the blank quests that can be told filled in.

    `parameters` has the keys of the other parameters, best first.
    """
    columns = [OTHER_NAME + name for name in parameters if OTHER_NAME + name in steps]
    if steps["quest_id"].has_nulls():
        steps = steps.with_columns(_QUEST.cast(pl.String))
        for column in columns:
            steps = _from_parameter(steps, column)
        steps = _from_neighbours(steps).with_columns(_QUEST.cast(pl.Categorical))
    return steps.drop(pl.selectors.starts_with(OTHER_NAME))


def _from_parameter(steps: pl.DataFrame, column: str) -> pl.DataFrame:
    """The events that have both parameters tell which value stands for which quest."""
    other = pl.col(column).cast(pl.String)
    pairs = steps.select(_QUEST, value=other).drop_nulls().unique()
    unique = pairs.unique("value", keep="none")
    if 2 * unique.height < pairs["value"].n_unique():
        return steps  # It is something else, such as the player's level or a number within a world.
    is_known = other.is_in(pairs["value"].implode()) | other.is_in(steps["quest_id"].unique().implode())
    if len(own := steps.select(other.filter(_QUEST.is_null() & ~is_known)).to_series().drop_nulls()):
        warn(
            f"{len(own):,} events name their quest only by {shown(column.removeprefix(OTHER_NAME))}, such as "
            f"{shown(own[0])}, and no event tells its usual name. These count as quests of their own."
        )
    translated = other.replace_strict(
        unique["value"], unique["quest_id"], default=None, return_dtype=pl.String
    )
    as_it_is = pl.when(~other.is_in(pairs["value"].implode())).then(other)
    return steps.with_columns(quest_id=pl.coalesce(_QUEST, translated, as_it_is))


def _from_neighbours(steps: pl.DataFrame) -> pl.DataFrame:
    """An end without a quest is that of the player's start just before it, or of another end beside it."""

    def beside(name: str, offset: int) -> pl.Expr:
        return pl.col(name).shift(offset).over("player_id")

    def same_end(offset: int) -> pl.Expr:
        won, other_won = pl.col("outcome") == "complete", beside("outcome", offset) == "complete"
        fits = (
            (beside("type", offset) == "attempt")
            & (beside("event", offset) != pl.col("event"))
            & ((beside("time", offset) - pl.col("time")).abs() <= _SAME_END)
            & (won == other_won).fill_null(True)
        )
        return pl.when(fits).then(beside("quest_id", offset))

    started = pl.when(beside("type", 1) == "start").then(beside("quest_id", 1))
    borrowed = pl.when(pl.col("type") == "attempt").then(pl.coalesce(started, same_end(1), same_end(-1)))
    return steps.with_columns(_QUEST.fill_null(borrowed))
