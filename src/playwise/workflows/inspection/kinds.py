"""Which kind of table a file holds, going by its columns."""

from dataclasses import dataclass

import polars as pl

from playwise.sources.diagnostics import OpenQuestion
from playwise.sources.io.formats import open_sheet
from playwise.sources.io.sheet import Sheet, damaged_file
from playwise.sources.matches.fields import MATCH_FIELDS
from playwise.sources.options import ReadOptions
from playwise.sources.parse.cells import as_text
from playwise.sources.tables.fields import USUAL_KEYS, Field, find_column, key, known_keys, match_columns
from playwise.sources.tables.plays import PLAYER_ID, QUEST_ID, TIME
from playwise.sources.tables.reader import Source
from playwise.workflows.inspection.result import Kind

_SAMPLE = 200
_SIGNS = (
    PLAYER_ID,
    QUEST_ID,
    TIME,
    *(field for field in MATCH_FIELDS if field.name in ("match_id", "team", "win", "kills", "weapon")),
    Field("id", "id"),
    Field("outcome", "text", weak_spellings=("outcome", "result", "success", "solved", "event_id")),
    Field("of_quests", "text", weak_spellings=("difficulty", "requires", "min_level", "title", "name")),
    Field("arm", "id", weak_spellings=("variant", "ab_variant", "ab_group", "test_group", "bucket", "group")),
)
NEEDS = (
    "A play log needs player_id and quest_id; a catalog, quest_id; a match table, match_id, team, player_id "
    "and win; a table of players, a row per player and a column of results."
)


@dataclass(frozen=True, slots=True)
class Glance:
    kind: Kind
    examples: dict[str, str | None]
    """Each column's first value."""


def glance(source: Source, options: ReadOptions) -> Glance:
    sheet = open_sheet(source, known_keys(_SIGNS, options.columns) | USUAL_KEYS, options.settings)
    sample = _collected(sheet, pl.col(sheet.columns), _SAMPLE)
    examples = {column.name: next(iter(as_text(column).drop_nulls()), None) for column in sample}
    found = {field.name: column for field in _SIGNS if (column := _column(field, sheet, options))}
    return Glance(_kind(found, sheet, options), examples)


def _column(field: Field, sheet: Sheet, options: ReadOptions) -> str | None:
    """Each field on its own, since a column's other readings must not hide it here."""
    given = {name.rpartition(".")[2]: column for name, column in options.columns.items()} | {
        **options.columns
    }
    mapped = {name: column for name, column in given.items() if name == field.name}
    if (named := mapped.get(field.name)) and find_column(named, sheet.columns) is None:
        return named  # The reader will say that there is no such column.
    try:
        return match_columns(sheet.name, sheet.columns, [field], mapped).get(field.name)
    except OpenQuestion as question:
        return question.answer


def _kind(found: dict[str, str], sheet: Sheet, options: ReadOptions) -> Kind:
    has = found.keys()
    # A level or an item may be a table's quest, or only something that a player has reached or owns.
    plainly_quests = "quest_id" in has and (
        key(found["quest_id"]) not in ("level", "stage", "item", "job") or "quest_id" in options.columns
    )
    if {"match_id", "team"} <= has and not (plainly_quests and "win" not in has):
        return "match table"
    of_weapons = "weapon" in has and not plainly_quests and has.isdisjoint({"win", "time"})
    if of_weapons and ("match_id" in has or "player_id" not in has):
        return "side table"
    if "match_id" in has and not plainly_quests and not has.isdisjoint({"win", "kills"}):
        return "match table"
    if "player_id" not in has:
        if "arm" in has and "quest_id" not in has:
            return "player table"
        if "quest_id" in has:
            return "play log" if "outcome" in has or ("time" in has and "of_quests" not in has) else "catalog"
        return "catalog" if {"id", "of_quests"} <= has else "unknown"
    if plainly_quests or {"quest_id", "outcome"} <= has:
        return "play log"
    if _has_repeats(sheet, found["player_id"]):
        if "quest_id" in has or "time" in has:
            return "play log" if "quest_id" in has else "activity log"
        # A log that lacks its quest gets the reader's advice on naming it.
        return "player table" if "arm" in has else "play log"
    only_times = "time" in has and len(sheet.columns) == 2
    return "activity log" if only_times else "player table"


def _has_repeats(sheet: Sheet, column: str) -> bool:
    """Whether players have several rows, beyond the few copies that any export has."""
    if column not in sheet.columns:
        return True
    players = as_text(_collected(sheet, pl.col(column)).to_series()).drop_nulls()
    return players.n_unique() < 0.95 * len(players)


def _collected(sheet: Sheet, columns: pl.Expr, rows: int | None = None) -> pl.DataFrame:
    try:
        return sheet.cells.select(columns).slice(0, rows).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        if sheet.reread:
            return _collected(sheet.reread(), columns, rows)
        raise damaged_file(sheet.name, error) from error
