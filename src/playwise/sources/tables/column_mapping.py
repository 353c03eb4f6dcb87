"""Which of a sheet's columns holds which field: as the user says, else by its header, else by its cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from playwise.core.errors import PlaywiseError, nearest, suggest
from playwise.core.notes import warn
from playwise.sources.diagnostics import OpenQuestion
from playwise.sources.io.sheet import Sheet
from playwise.sources.options import ReadOptions
from playwise.sources.parse.cells import as_text, is_blank
from playwise.sources.parse.columns import SAMPLE
from playwise.sources.tables.column_guesses import likely_id, time_column
from playwise.sources.tables.fields import (
    Field,
    alternatives,
    find_column,
    map_argument,
    match_columns,
    missing_column,
)
from playwise.sources.tables.play_fields import RECEIVED_AT


def sample_of(sheet: Sheet) -> pl.DataFrame:
    return sheet.read(lambda own: own.cells.select(sheet.columns).head(SAMPLE).collect())


def find_columns(sheet: Sheet, fields: Sequence[Field], options: ReadOptions) -> dict[str, str]:
    """Field to column."""
    columns, mapped, prefix = sheet.columns, dict(options.columns), options.map_prefix
    for name, wanted in mapped.items():
        if len(found := {find_column(each, columns) for each in alternatives(wanted)} - {None}) > 1:
            taken = find_column(wanted, columns)
            warn(f'{sheet.name} has {len(found)} of the columns given for {name}; "{taken}" is taken.')
    for field in fields:
        given = mapped.get(field.name)
        if field.by_content and columns and (given is None or (given and not find_column(given, columns))):
            others = match_columns(sheet.name, columns, fields, mapped | {field.name: ""}, prefix)
            arrival = match_columns(sheet.name, columns, [replace(RECEIVED_AT, beside=())], {})
            sample = sample_of(sheet)
            column = time_column(sheet.name, sample, field, others | arrival, options.settings)
            if column is None and arrival and not match_columns(sheet.name, columns, [field], {}):
                column = time_column(sheet.name, sample, field, others, options.settings)
            if column is not None:
                mapped[field.name] = column
    mapping = match_columns(sheet.name, columns, fields, mapped, prefix)
    if (
        "attempts" not in mapping
        and "outcome" in mapping
        and mapped.keys().isdisjoint(("outcome", "attempts"))
    ):
        return _with_counted_outcome(sheet, fields, mapped, mapping)
    return mapping


def _with_counted_outcome(
    sheet: Sheet, fields: Sequence[Field], mapped: dict[str, str], mapping: dict[str, str]
) -> dict[str, str]:
    """Beside a count of attempts, a column such as `success` that goes above 1 is a count too."""
    if all(field.name != "successes" for field in fields):
        return mapping
    column = mapping["outcome"]
    counted = match_columns(sheet.name, sheet.columns, fields, mapped | {"outcome": "", "successes": column})
    if "attempts" not in counted:
        return mapping
    cells = sheet.read(lambda own: own.cells.select(column, counted["attempts"]).collect())
    successes, attempts = (as_text(each).cast(pl.Float64, strict=False) for each in cells)
    return counted if (successes > 1).any() and (successes <= attempts).all() else mapping


def lacking_column(sheet: Sheet, name: str, what: str, prefix: str, taken: Collection[str]) -> PlaywiseError:
    """The error for a required field. The columns that other fields have `taken` are not suggested."""
    if name in ("player_id", "quest_id"):
        close = nearest(name, sorted(set(sheet.columns).difference(taken)))
        sample = sample_of(sheet)
        likely = likely_id(name, sample, taken)
        if likely is None and close:
            likely = likely_id(name, sample.select(close), taken)
    else:
        likely = next(iter(nearest(name, sorted(set(sheet.columns).difference(taken)))), None)
    return missing_column(sheet.name, sheet.columns, name, what, prefix, likely)


def check_ids_are_filled(
    sheet: Sheet, ids: pl.Series, mapping: Mapping[str, str], options: ReadOptions
) -> None:
    """Where few players signed in, most rows lack their id, and leaving those out would lose the log."""
    name, column = ids.name, mapping[ids.name]
    blank = ids.null_count()
    if 2 * blank <= len(ids) or (name in options.columns and blank < len(ids)):
        return
    sample = sample_of(sheet)
    if not is_blank(sample[column]).any():
        return  # They are there, and unreadable.
    likely = likely_id(name, sample, mapping.values())
    how_many = "empty" if blank == len(ids) else f"empty in {blank:,} of the {len(ids):,} rows"
    cause = f'{sheet.name}: column "{column}", which was taken for {name}, is {how_many}.'
    flag = options.map_prefix + name
    if likely is not None and name not in options.columns:
        remedy = f'If "{likely}" lasts from one visit to the next, pass --map {map_argument(flag, likely)}.'
        if blank < len(ids):
            remedy += " To count only the other rows, pass --skip-bad-rows."
        raise OpenQuestion(cause, remedy, flag, likely)
    if blank == len(ids) > 1:
        raise PlaywiseError(
            cause, f"Export it with its ids, or name another column with --map {flag}=COLUMN."
        )


def unknown_column(origin: str, name: str, column: str, columns: Sequence[str]) -> PlaywiseError:
    return PlaywiseError(
        f'{origin}: there is no column "{column}" to take for {name}.', suggest(column, columns)
    )
