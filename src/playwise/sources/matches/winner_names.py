"""A result given as the name of the winning team, where a match table usually has a win or a loss."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.core.notes import collecting_notes
from playwise.sources.io.formats import open_sheet
from playwise.sources.options import ReadOptions
from playwise.sources.parse.cells import as_text
from playwise.sources.tables.fields import Field, known_keys, match_columns
from playwise.sources.tables.reader import Part, Source

_SAMPLE_ROWS = 500
_NO_WINNER = ["draw", "drawn", "tie", "tied", "none"]
_NAMES = ("team", "team_name")


@collecting_notes()  # They come again when the table is read.
def names_winner(files: Sequence[Source], fields: Sequence[Field], options: ReadOptions) -> bool:
    """Whether, in most of the first matches, the result is one value for all and a side is called that."""
    try:
        sheet = open_sheet(files[0], known_keys(fields, options.columns), options.settings)
        found = match_columns(sheet.name, sheet.columns, fields, options.columns)
        if not {"match_id", "team", "win"} <= found.keys():
            return False
        cells = sheet.read(lambda own: own.cells.select(sheet.columns).head(_SAMPLE_ROWS).collect())
    except PlaywiseError:
        return False  # The reader will say what is wrong.
    wanted = [name for name in ("match_id", "win", *_NAMES) if name in found]
    sample = pl.DataFrame({name: as_text(cells[found[name]]) for name in wanted}).drop_nulls("win")
    fits = (pl.col("win").n_unique() == 1) & (pl.col("team").n_unique() > 1) & _is_named(sample).any()
    matches = sample.group_by("match_id").agg(fits=fits)["fits"]
    return matches.sum() > 0.5 * len(matches)


def as_names(fields: Sequence[Field]) -> list[Field]:
    return [replace(field, kind="id", choices={}) if field.name == "win" else field for field in fields]


def refuse_unknown_winners(part: Part) -> None:
    winner = pl.col("win")
    is_known = _is_named(part.frame).any().over("match_id") | _folded(winner).is_in(_NO_WINNER)
    unknown = part.frame.select(winner.is_not_null() & ~is_known).to_series()
    problem = ("the winner is none of the match's teams", "Write a team's name as its rows do, or draw")
    part.bad_rows.mark(unknown, "an unknown winner", problem)


def with_wins(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(win=_is_named(frame))


def _is_named(frame: pl.DataFrame) -> pl.Expr:
    names = (_folded(pl.col(name)) for name in _NAMES if name in frame.columns)
    return pl.any_horizontal(name == _folded(pl.col("win")) for name in names).fill_null(False)


def _folded(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.String).str.strip_chars().str.to_lowercase()
