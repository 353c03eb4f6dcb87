"""Upcoming matches: a match table without results."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from playwise.core.notes import inform
from playwise.sources.matches.before_match import could_be_known
from playwise.sources.matches.fields import MATCH_FIELDS, match_fields, match_id_of
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.tables import MatchTables, has
from playwise.sources.options import ReadOptions
from playwise.sources.tables.fields import find_column
from playwise.sources.tables.reader import EXTRA, Part, Sources, column_names, read_table

_RESULTS = ("win", "kills", "deaths", "assists")


def read_upcoming(
    sources: Sources, game: GameSpec, earlier: Sequence[str], options: ReadOptions
) -> pl.DataFrame:
    """With the columns under the names that the `earlier` columns have. Blank ones are left out."""
    fields = [field for field in match_fields(game) if field.name not in _RESULTS]
    headers, names = column_names(sources, options), {field.name for field in fields}
    mapped = {name: column for name, column in game.columns.items() if isinstance(column, str)}
    columns = {
        name: column
        for name, column in (mapped | dict(options.columns)).items()
        if name in names and (not column or find_column(column, headers))
    }

    def refuse_repeats(part: Part) -> None:
        repeated = part.frame.select(~pl.struct(match_id_of(game), "player_id").is_first_distinct())
        problem = ("the player is in this match already", "Give each player once, and each match its own id")
        part.bad_rows.mark(repeated.to_series(), "a player twice in a match", problem)

    own = replace(options, columns=columns)
    frame = read_table(sources, fields, own, what="table of upcoming matches", check=refuse_repeats).frame
    frame = frame.with_columns(match_id_of(game))
    frame = frame.select(name for name in frame.columns if has(frame, name))
    bare = {name: name.removeprefix(EXTRA) for name in frame.columns}
    spelled = {find_column(new, earlier) or new: old for old, new in bare.items() if old != new}
    return frame.rename({old: new for new, old in spelled.items() if new not in frame.columns})


def knowing(game: GameSpec, tables: MatchTables, upcoming: pl.DataFrame, *, inferred: bool) -> GameSpec:
    """The game with the standings that the upcoming matches have.

    Without a game file, that is any number of theirs that the earlier matches have too.
    """
    numbers = [name for name in game.before.numbers if has(upcoming, name)]
    taken = {game.before.position, *numbers, *(field.name for field in MATCH_FIELDS)}
    if inferred:
        others = [name for name in upcoming.columns if name not in taken and has(tables.matches, name)]
        if more := [name for name in others if could_be_known(tables.matches, name)]:
            inform(f"The upcoming matches have {', '.join(more)}, which the model may therefore use.")
            numbers += more
    return game.model_copy(update={"before": game.before.model_copy(update={"numbers": tuple(numbers)})})
