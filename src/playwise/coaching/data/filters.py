"""Choosing rows: the game file's filters, and the settings' dates, modes and patches."""

import operator
from datetime import date

import polars as pl

from playwise.coaching.settings import CoachSettings
from playwise.core.errors import PlaywiseError, suggest
from playwise.core.notes import inform
from playwise.sources.bungie.reports import WANTED
from playwise.sources.matches.game import GameSpec, RowFilter
from playwise.sources.matches.tables import has

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def passing_rows(frame: pl.DataFrame, game: GameSpec, settings: CoachSettings) -> pl.Series | None:
    """Which rows pass every filter; None if there is no filter."""
    tests = [filter_expression(frame, condition) for condition in game.filters]
    if settings.since or settings.until:
        if not has(frame, "time"):
            raise PlaywiseError(
                "The matches have no time, so a date window cannot apply.",
                "Name the column with --map time=COLUMN, or leave out --since and --until.",
            )
        first, last = settings.since or date.min, settings.until or date.max
        tests.append(pl.col("time").dt.date().is_between(first, last))
    # A Bungie match is in several modes at once, so its reader marks the wanted rows. Only those are stored.
    modes = () if game.reader == "bungie" else settings.modes
    if game.reader == "bungie" and has(frame, WANTED):
        tests.append(pl.col(WANTED))
    for column, wanted in (("mode", modes), ("patch", settings.patches)):
        if wanted:
            tests.append(_among(frame, column, (wanted,) if isinstance(wanted, str) else wanted))
    if not tests:
        return None
    passing = frame.select(pl.all_horizontal(tests).fill_null(False)).to_series()
    if not passing.any():
        times = frame["time"].dt.date() if has(frame, "time") else None
        span = "" if times is None else f" The matches run from {times.min()!s} to {times.max()!s}."
        raise PlaywiseError(
            f"None of the {frame.height:,} rows passes the filters.{span}",
            "Widen the dates, modes or patches, or the game file's filters.",
        )
    return passing


def note_patches(frame: pl.DataFrame, settings: CoachSettings) -> None:
    narrowed = settings.since or settings.until or settings.patches
    if not narrowed and has(frame, "patch") and (patches := frame["patch"].drop_nulls().n_unique()) > 1:
        inform(f"The matches span {patches} patches; --since DATE keeps old ones out.")


def unfiltered(game: GameSpec, settings: CoachSettings) -> tuple[GameSpec, CoachSettings]:
    """For rows that were filtered already. Filtering a part of them again could find a mode missing."""
    return (
        game.model_copy(update={"filters": (), "unrecorded": ()}),
        settings.model_copy(update={"since": None, "until": None, "modes": (), "patches": ()}),
    )


def without_unrecorded(frame: pl.DataFrame, game: GameSpec) -> pl.DataFrame:
    """With null for the zeros that the game file says were never recorded."""
    for rule in game.unrecorded:
        frame = frame.with_columns(
            pl.when(filter_expression(frame, rule) & (pl.col(name) == 0))
            .then(None)
            .otherwise(name)
            .alias(name)
            for name in rule.columns
            if has(frame, name)
        )
    return frame


def filter_expression(frame: pl.DataFrame, condition: RowFilter) -> pl.Expr:
    if not has(frame, condition.column):
        raise PlaywiseError(
            f'The game file filters on "{condition.column}", which the matches lack or leave blank.',
            suggest(condition.column, (name for name in frame.columns if has(frame, name))),
        )
    column, kind = pl.col(condition.column), frame.schema[condition.column]
    given = pl.Series([str(value) for value in condition.values], dtype=pl.String)
    try:
        if condition.op == "starts with":
            return column.cast(pl.String).str.to_lowercase().str.starts_with(given[0].lower())
        if kind.is_temporal():
            column, values = column.dt.date(), given.str.to_date("%Y-%m-%d")
        elif kind.is_numeric():
            column, values = column.cast(pl.Float64), given.cast(pl.Float64)
        elif condition.op in _COMPARISONS and not isinstance(condition.value, str):
            column, values = column.cast(pl.Float64, strict=False), given.cast(pl.Float64)
        else:
            column, values = column.cast(pl.String).str.to_lowercase(), given.str.to_lowercase()
    except pl.exceptions.PolarsError:
        raise PlaywiseError(
            f'The game file compares "{condition.column}" with {condition.value!r}, which does not fit it.',
            'Give a number for a column of numbers, and a date as "2024-03-31".',
        ) from None
    if condition.op in _COMPARISONS:
        return _COMPARISONS[condition.op](column, pl.lit(values[0]))
    found = column.is_in(values.to_list()).fill_null(False)
    return ~found if condition.op in ("!=", "not in") else found


def _among(frame: pl.DataFrame, column: str, wanted: tuple[str, ...]) -> pl.Expr:
    if not has(frame, column):
        raise PlaywiseError(f"The matches have no {column}.", f"Name the column with --map {column}=COLUMN.")
    known = frame[column].unique().drop_nulls().cast(pl.String).sort().to_list()
    for value in wanted:
        if value.casefold() not in map(str.casefold, known):
            raise PlaywiseError(f'No match has the {column} "{value}".', suggest(value, known))
    folded = set(map(str.casefold, wanted))
    return pl.col(column).is_in([value for value in known if value.casefold() in folded])
