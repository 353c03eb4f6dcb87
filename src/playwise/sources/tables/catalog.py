"""Catalogs: a row per quest, with its rules and features."""

from dataclasses import replace

import polars as pl

from playwise.core.errors import PlaywiseError
from playwise.core.notes import warn
from playwise.sources.bad_rows import shown
from playwise.sources.options import ReadOptions
from playwise.sources.parse.cells import Style, as_text, convert, dtype_of
from playwise.sources.parse.numbers import AmbiguousCell
from playwise.sources.tables.column_roles import Roles
from playwise.sources.tables.fields import Field, key, words
from playwise.sources.tables.play_fields import QUEST_ID
from playwise.sources.tables.plays import CATALOG_PREFIX
from playwise.sources.tables.reader import EXTRA, Part, Source, options_beside_log, read_table

FEATURE = "feature:"

_DIFFICULTY_STEPS = (
    ("trivial", "very easy"),
    ("easy", "beginner", "low"),
    ("medium", "normal", "moderate", "intermediate"),
    ("hard", "difficult", "advanced", "high"),
    ("very hard", "expert"),
)
_DIFFICULTIES = {word: str(step) for step, names in enumerate(_DIFFICULTY_STEPS) for word in names}
_NAME = Field("name", "text", weak_spellings=("title", "quest_name", "quest_title", "display_name"))
_DIFFICULTY = Field(
    "difficulty",
    "number",
    weak_spellings=("difficulty_level", "quest_difficulty", "rating", "problem_rating"),
    choices=_DIFFICULTIES,
    remedy="Write a number or one of easy, medium and hard",
)
_FIELDS = (
    replace(QUEST_ID, required=True, weak_spellings=("id", *QUEST_ID.weak_spellings)),
    _NAME,
    _DIFFICULTY,
    Field("available", "flag", ("is_available",), weak_spellings=("enabled", "active", "is_active")),
    Field("available_from", "time", ("valid_from",), weak_spellings=("starts_at", "start_date")),
    Field("available_until", "time", ("available_to", "valid_until"), weak_spellings=("ends_at", "end_date")),
    Field("min_level", "number", ("minimum_level", "required_level", "level_required", "unlock_level")),
    Field("requires", "list", ("prerequisites", "prerequisite", "prereqs", "depends_on")),
    Field(
        "repeat_after",
        "duration",
        weak_spellings=("cooldown",),
        choices={"daily": "86400", "weekly": "604800"},
    ),
)
CATALOG_SCHEMA = pl.Schema({field.name: dtype_of(field) for field in _FIELDS})


def read_catalog(source: Source, options: ReadOptions) -> pl.DataFrame:
    """The catalog's fields, then its other columns as `feature:<header>`."""
    own = options_beside_log(source, options, CATALOG_PREFIX, "quest_id")
    frame = read_table(source, _FIELDS, own, what="catalog", check=_check).frame
    quests = frame.unique("quest_id", keep="first", maintain_order=True)
    if quests.height < frame.height:
        _check_repeats_agree(frame)
    features = [_feature(column) for column in quests if column.name.startswith(EXTRA)]
    return quests.select(*CATALOG_SCHEMA, *features)


def catalog_alone(options: ReadOptions) -> ReadOptions:
    """Where no log is read, every key of `--map` is the catalog's, with or without its prefix."""
    columns = {CATALOG_PREFIX + name.removeprefix(CATALOG_PREFIX): to for name, to in options.columns.items()}
    return replace(options, columns=columns)


def complete_catalog(catalog: pl.DataFrame | None, plays_frame: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """The catalog with the log's other quests after it, and its blanks filled from the log's features."""
    logged = (
        plays_frame.group_by("quest_id", maintain_order=True)
        .agg(pl.col(EXTRA + header).drop_nulls().first() for header in roles.features)
        .drop_nulls("quest_id")
    )
    columns = {"quest_id": logged["quest_id"]}
    for header in roles.features:
        column = _as_field(logged[EXTRA + header], header)
        if column is None or column.name in columns:
            column = _feature(logged[EXTRA + header])
        columns[column.name] = column
    found = pl.concat([pl.DataFrame(schema=CATALOG_SCHEMA), pl.DataFrame(columns)], how="diagonal")
    if catalog is None:
        return found
    if "difficulty" in columns and catalog["difficulty"].count():
        # Two scales of difficulty must not mix: the log's fills gaps only if they agree elsewhere.
        both = catalog.join(found, on="quest_id").select(pl.col("difficulty") != pl.col("difficulty_right"))
        if (both.to_series().sum() or 0) * 2 > both.to_series().count():
            found = found.drop("difficulty")
    found = found.drop(name for name, kind in catalog.schema.items() if found.schema.get(name, kind) != kind)
    quests = pl.concat([catalog, found], how="diagonal")
    return quests.group_by("quest_id", maintain_order=True).agg(pl.all().drop_nulls().first())


def _check(part: Part) -> None:
    frame, quest = part.frame, part.frame["quest_id"]
    part.bad_rows.mark(
        ~quest.is_first_distinct() & frame.select(pl.struct(pl.all()).is_first_distinct()).to_series(),
        "repeated quest_id",
        lambda at: (f"quest {shown(quest[at])} is listed again with other values", "Keep one row per quest"),
    )
    part.bad_rows.mark(
        frame["repeat_after"] < 0,
        "negative repeat_after",
        ("repeat_after is negative", "Leave it blank for a quest that cannot be repeated"),
    )
    part.bad_rows.mark(
        frame["available_from"] > frame["available_until"],
        "dates in the wrong order",
        ("available_from is after available_until", "Mend the dates"),
    )


def _check_repeats_agree(frame: pl.DataFrame) -> None:
    """Rows of one file were compared as it was read; this compares those of a folder's files."""
    distinct = frame.unique(maintain_order=True)["quest_id"]
    if len(disputed := distinct.filter(distinct.is_duplicated())):
        raise PlaywiseError(
            f"Quest {shown(disputed[0])} is in several of the catalog's files, with other values.",
            "Keep one row per quest.",
        )
    warn(f"{frame.height - len(distinct):,} of the catalog's rows repeat another, and count once.")


def _as_field(column: pl.Series, header: str) -> pl.Series | None:
    """A log's column as the quest's name or difficulty, if its header and values say that it is one."""
    last = words(header)[-1:]
    if column.dtype == pl.String and (key(header) in ("name", *_NAME.weak_keys) or last == ["title"]):
        return column.alias("name")
    if key(header) in _DIFFICULTY.weak_keys or last in (["difficulty"], ["rating"]):
        try:
            values = convert(column, _DIFFICULTY, Style())
        except AmbiguousCell:
            return None
        if values.count() == column.count():
            return values.alias("difficulty")
    return None


def _feature(column: pl.Series) -> pl.Series:
    name = FEATURE + column.name.removeprefix(EXTRA).removeprefix(FEATURE)
    if column.dtype != pl.String:
        return column.cast(pl.Float64).alias(name)
    text = as_text(column).drop_nulls()
    bracketed = (text.str.starts_with("[") & text.str.ends_with("]")).all()
    if len(text) and (bracketed or words(name)[-1] == "tags"):
        column = convert(column, Field(name, "list"), Style())
    return column.alias(name)
