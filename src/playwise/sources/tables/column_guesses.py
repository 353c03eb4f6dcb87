"""Which column holds a field, where the headers do not settle it and the first cells may."""

from collections.abc import Collection, Mapping

import polars as pl

from playwise.sources.diagnostics import OpenQuestion
from playwise.sources.options import InputSettings
from playwise.sources.parse.cells import Style, as_text, convert, is_blank
from playwise.sources.parse.columns import MOSTLY
from playwise.sources.parse.numbers import AmbiguousCell
from playwise.sources.tables.fields import Field, bare_key, is_label, key, map_argument, words

_TIME_WORDS = {"time", "timestamp", "ts", "date", "dt", "datetime", "day", "at", "epoch", "utc"}
JOINING_WORDS = frozenset(
    "reg registered registration signup signed install installed joined join first acquired cohort".split()  # noqa: SIM905
)
_NO_EVENT_WORDS = frozenset(
    "birth birthday birthdate dob release released published available expires expiry until updated "  # noqa: SIM905
    "modified export exported loaded last previous".split()
)
_ID_WORDS = {
    "player_id": "player user account member customer device client visitor install person nick char session",
    "quest_id": "quest level mission game title item map stage content song track course task problem name",
}
_ID_SUFFIXES = {"id", "uid", "uuid", "guid", "key", "code", "hash", "slug", "name", "title", "no", "number"}
_SUCCESS_WORDS = {"success", "successful", "win", "won", "passed", "cleared", "completed", "solved", "result"}
_OTHER_THAN_THIS = {"first", "previous", "prev", "last", "ever", "tutorial", "bonus", "streak"}
_DAY_COUNTS = (20_000, 80_000)
_EVIDENCE = 5


def time_column(
    origin: str, sample: pl.DataFrame, field: Field, others: Mapping[str, str], settings: InputSettings
) -> str | None:
    """The column of events' times, or None to go by the headers. `others` has the other fields' columns.

    A header such as `time` may stand over durations, and the dates under one that is not in `field`.
    """
    free = [column for column in sample if column.name not in others.values()]
    strong = [column for column in free if bare_key(column.name) in field.strong_keys]
    weak = [column for known in field.weak_keys for column in free if key(column.name) == known]
    if len(strong) == 1 and (is_blank(strong[0]).all() or date_beside(sample, strong[0])):
        return None
    if len(found := [column for column in strong if _holds_dates(column, settings)]) == 1:
        return found[0].name
    if found:
        return None
    named = [column for column in weak if _holds_dates(column, settings)]
    # A table without quests may be one of sign-ups. Beside a quest, the day of joining is no attempt's.
    barred = _NO_EVENT_WORDS | (JOINING_WORDS if "quest_id" in others else frozenset())
    known = {column.name for column in (*strong, *weak)}
    unnamed = [
        column
        for column in free
        if column.name not in known and barred.isdisjoint(words(column.name)) and _may_be_times(column)
        if _holds_dates(column, settings)
    ]
    if player := others.get("player_id"):
        varying = {each.name for each in (*named, *unnamed) if not _is_per_player(each, sample[player])}
        if varying or "quest_id" in others:
            named = [each for each in named if each.name in varying or not varying]
            unnamed = [each for each in unnamed if each.name in varying]
    unnamed = [each for each in unnamed if JOINING_WORDS.isdisjoint(words(each.name))] or unnamed
    if len(unnamed) > 1 and not named:
        raise OpenQuestion(
            f'{origin}: columns "{unnamed[0].name}" and "{unnamed[1].name}" could both be {field.name}.',
            f"Choose one, as with --map {map_argument(field.name, unnamed[0].name)}.",
            field.name,
            unnamed[0].name,
        )
    return next((column.name for column in (*named, *unnamed)), None)


def date_beside(sample: pl.DataFrame, clocks: pl.Series) -> str | None:
    """If `clocks` holds only times of day, the column with their dates."""
    if clocks.dtype not in (pl.String, pl.Time):
        return None
    text = as_text(clocks).drop_nulls()
    if text.is_empty() or text.str.contains(r"^([01]?[0-9]|2[0-4]):[0-9]{2}").mean() != 1:
        return None
    for column in sorted(sample, key=lambda column: key(column.name) != "date"):
        own = words(column.name)
        if {"date", "dt"}.intersection(own) and (_NO_EVENT_WORDS | JOINING_WORDS).isdisjoint(own):
            days = as_text(column).drop_nulls().str.replace(r" 00:00:00(\.0+)?$", "")
            if not days.str.contains(":", literal=True).any():
                return column.name
    return None


def likely_id(name: str, sample: pl.DataFrame, taken: Collection[str]) -> str | None:
    """The column that looks most like ids of players or quests, to suggest. None if none stands out."""
    hints = _ID_WORDS.get(name, "").split()
    ranked = []
    for column in sample:
        values = as_text(column.filter(~is_blank(column)))
        if column.name in taken or column.dtype.is_nested() or len(values) < MOSTLY * len(column):
            continue
        if values.str.contains(r"^-?\d+[.,]\d+$|^\d{1,4}[-/.]\d\d?[-/.]\d|^\d\d?:\d\d").any():
            continue
        *_, last = (
            [word for word in words(column.name) if word not in _ID_SUFFIXES] or words(column.name) or [""]
        )
        hint = hints.index(last) if last in hints else None
        is_text = not values.str.contains(r"^-?\d+$").all()
        if hint is not None:
            ranked.append((hint, not is_label(column.name), column.name))
        elif values.n_unique() > 2 and (is_label(column.name) or (is_text and name == "quest_id")):
            ranked.append((len(hints), not is_label(column.name), column.name))
    ranked.sort(key=lambda each: each[:2])
    if not ranked or (ranked[0][0] == len(hints) and len(ranked) > 1):
        return None
    return ranked[0][2]


def likely_outcome(sample: pl.DataFrame, field: Field, taken: Collection[str]) -> str | None:
    """A column of words such as won and lost, or of true and false under a header that speaks of success."""
    for column in sample:
        if column.name in taken or column.dtype.is_nested() or column.n_unique() > 10:
            continue
        cells = as_text(column.filter(~is_blank(column)))
        outcomes = convert(cells, field, Style())
        if outcomes.has_nulls() or outcomes.n_unique() < 2:
            continue
        is_flag = cells.str.contains(r"(?i)^([01tfyn]|true|false|yes|no|[01]\.0)$").all()
        own = words(column.name)
        if not is_flag or (not _SUCCESS_WORDS.isdisjoint(own) and _OTHER_THAN_THIS.isdisjoint(own)):
            return column.name
    return None


def _may_be_times(column: pl.Series) -> bool:
    """Any large number passes for an epoch, so numbers need a header that speaks of time."""
    if not _TIME_WORDS.isdisjoint(words(column.name)) or column.dtype in (pl.Datetime, pl.Date):
        return True
    if column.dtype != pl.String or is_label(column.name):
        return False
    return column.str.contains(r"\d{4}[-/.]\d|\d[-/. ]\d{4}\b").sum() >= MOSTLY * column.count()


def _holds_dates(column: pl.Series, settings: InputSettings) -> bool:
    if column.dtype.is_nested() or (cells := column.filter(~is_blank(column))).is_empty():
        return False
    # A spreadsheet's count of days looks just like a duration in milliseconds.
    numbers = as_text(cells).cast(pl.Float64, strict=False)
    if numbers.is_between(*_DAY_COUNTS).any() and not {"date", "dt", "day"}.intersection(words(column.name)):
        low, high = numbers.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
        if high - low > 3650 or low > 50_000:
            return False
    try:
        years = convert(cells, Field("time", "time"), Style(settings=settings)).dt.year()
    except AmbiguousCell:
        return True
    return years.is_between(1990, 2200).sum() >= len(cells) / 2


def _is_per_player(column: pl.Series, players: pl.Series) -> bool:
    """Whether each player has one value throughout, as with the date of their account."""
    rows = pl.DataFrame({"player": as_text(players), "value": as_text(column)})
    count = rows["player"].n_unique()
    return rows.height - count >= _EVIDENCE and rows.n_unique() == count
