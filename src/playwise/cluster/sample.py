"""The few rows of a log from which one process can tell its catalog and what its columns are for."""

import polars as pl

from playwise.cluster.reading import ROW
from playwise.core.blocks import Blocks
from playwise.sources.tables.reader import EXTRA

_FIRST_VALUES = 100_000
"""As many as `column_roles` reads to tell a counter of rows from an aspect."""


def representative_rows(attempts: Blocks[pl.DataFrame]) -> pl.DataFrame:
    """In the order of `in_order`. Their number grows with the quests and columns, and not with the log."""
    return attempts.reduce(_merged, _representative)


def _merged(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    return _representative(pl.concat([one, other]).sort("placed", ROW))


def _representative(ordered: pl.DataFrame) -> pl.DataFrame:
    """The first row of each quest and outcome, two players, and of each other column: its first values,
    its first for each quest, and one which shows that it varies within a quest."""
    kept = [
        pl.col("quest_id").is_first_distinct(),
        pl.col("outcome").to_physical().is_first_distinct(),
        _first(pl.col("player_id").is_first_distinct(), 2),
    ]
    for value in (pl.col(name) for name in ordered.columns if name.startswith(EXTRA)):
        known = value.is_not_null()
        varies = (value != value.first(ignore_nulls=True).over("quest_id")).fill_null(False)
        first_of_quest = known & pl.when(known).then("quest_id").is_first_distinct()
        kept += [_first(known, _FIRST_VALUES), first_of_quest, _first(varies, 1)]
    return ordered.filter(pl.any_horizontal(kept))


def _first(marks: pl.Expr, count: int) -> pl.Expr:
    return marks & (marks.cum_sum() <= count)
