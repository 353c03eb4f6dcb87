"""One sheet's columns as typed values, with every cell that does not fit marked as a bad row."""

import re
import unicodedata
from dataclasses import dataclass, replace

import polars as pl

from playwise.core.notes import warn
from playwise.sources.bad_rows import BadRows, shown
from playwise.sources.io.sheet import evaluated
from playwise.sources.options import InputSettings
from playwise.sources.parse.cells import FALSE, TRUE, Style, as_text, convert, is_blank, word_key
from playwise.sources.parse.numbers import AmbiguousCell, both_readings, required_marks
from playwise.sources.parse.times import plain_times
from playwise.sources.tables.fields import Field, is_label, words

SAMPLE = 500
"""The first rows, from which a file's style is inferred."""
MOSTLY = 0.75
"""The share of numbers from which the other cells of a column look like typos."""
CODE = r"^\s*(0[0-9]+|[0-9]{17,})\s*$"
"""Digits that a float would not keep: a leading zero, or too many."""


def style_of(sample: pl.DataFrame, separator: str | None, settings: InputSettings) -> Style:
    """Find how a file spells numbers."""
    texts = [column for column in sample if column.dtype == pl.String and not _holds_names(column.name)]
    marks = required_marks(both_readings(pl.concat(texts).unique().str.strip_chars())) if texts else set()
    mark = settings.decimal or (next(iter(marks)) if len(marks) == 1 else None)
    # JSON and workbooks write their own numbers with a point, whatever the country.
    commas_likely = "comma" in marks or separator == ";" or (mark == "comma" and separator is not None)
    safe = mark == "point" or not commas_likely
    return Style(settings=settings, mark=mark, plain_is_safe=safe, typed=separator is None)


def _holds_names(header: str) -> bool:
    """Whether a column holds ids or lists of them, in which 1,2 is no number with a decimal comma."""
    return is_label(header) or any(
        re.match("requires|prereq|depends|tags|ids$", word) for word in words(header)
    )


def fast_conversion(sample: pl.Series, field: Field | None, style: Style) -> pl.Expr | None:
    """A strict conversion that suits a column's first cells, to be tried on the rest while they are read."""
    if sample.dtype != pl.String or not sample.count():
        return None
    cell = pl.col(sample.name)
    if field is None and is_label(sample.name):
        return None
    kind = field.kind if field else "number"
    if kind in ("choice", "flag"):
        return cell.cast(pl.Categorical)
    if kind == "time":
        strict = plain_times(sample, cell, strict=True)
        lenient = plain_times(sample, pl.first(), strict=False)
        all_fit = lenient is not None and evaluated(sample, lenient).count() == sample.count()
        return strict if all_fit else None
    if kind == "number" and style.plain_is_safe:
        plain = sample.cast(pl.Float64, strict=False).count() == sample.count()
        return cell.cast(pl.Float64) if plain and (field or not sample.str.contains(CODE).any()) else None
    return None


@dataclass(frozen=True, slots=True)
class ColumnReader:
    style: Style
    bad_rows: BadRows

    def field(self, cells: pl.Series, field: Field) -> pl.Series:
        values = self._converted(cells, field)
        unfit = _unfit(cells, values, field)
        if unfit is not None:
            reason = f"{'unknown' if field.kind == 'choice' else 'unreadable'} {field.name}"
            self.bad_rows.mark(unfit, reason, lambda index: _explain(field, cells.name, cells[index]))
        if field.required and not field.blank_ok and values.has_nulls():
            self.bad_rows.mark(
                values.is_null(), f"missing {field.name}", (f"{field.name} is blank", "Fill it in")
            )
        return self._finite(values, field.name)

    def extra(self, cells: pl.Series) -> pl.Series:
        """A column that is no field: numbers if all its cells are, else true and false, else text."""
        if cells.dtype == pl.Boolean:
            return cells
        if not is_label(cells.name) and not cells.dtype.is_nested():
            if (numbers := self._numbers(cells)) is not None:
                return numbers
            if all(word_key(word) in TRUE + FALSE for word in _first_values(cells).unique()):
                flag = Field(cells.name, "flag")
                if _unfit(cells, flags := self._converted(cells, flag), flag) is None:
                    return flags
        return self._converted(cells, Field(cells.name, "text"))

    def fits(self, cells: pl.Series, field: Field) -> bool:
        """Whether any of a column's cells could be this field's, if it has cells."""
        sample = _first_values(cells)
        try:
            return sample.is_empty() or convert(sample, field, self.style).count() > 0
        except AmbiguousCell:
            return True

    def _numbers(self, cells: pl.Series) -> pl.Series | None:
        number = Field(cells.name, "number")
        if not cells.dtype.is_float():
            sample = _first_values(cells)
            # With either mark, since a column of text must not raise the question of which.
            trial = convert(sample, number, replace(self.style, mark=self.style.mark or "point", typed=False))
            if sample.str.contains(CODE).any() or trial.count() < MOSTLY * len(sample):
                return None
        numbers = self._converted(cells, number)
        unfit = _unfit(cells, numbers, number)
        if unfit is None:
            return self._finite(numbers, cells.name)
        if numbers.count() >= MOSTLY * (numbers.count() + int(unfit.sum())):
            index = unfit.arg_true()[0]
            warn(
                f"{self.bad_rows.place(index)}: {shown(cells[index])} is not a number, "
                f"so all of column {shown(cells.name)} is read as text.",
                names_file=True,
            )
        return None

    def _converted(self, cells: pl.Series, field: Field) -> pl.Series:
        try:
            return convert(cells, field, self.style)
        except AmbiguousCell as ambiguous:
            raise ambiguous.question(cells, self.bad_rows.place) from None

    def _finite(self, values: pl.Series, name: str) -> pl.Series:
        if values.dtype == pl.Float64:
            self.bad_rows.mark(
                values.is_infinite(),
                f"infinite {name}",
                (f"{name} is infinite", "Put a finite number there or leave it blank"),
            )
        return values


def _first_values(cells: pl.Series) -> pl.Series:
    """Some of the first cells that are not blank, as text."""
    for first in (cells.head(SAMPLE), cells):
        if len(values := first.filter(~is_blank(first))):
            break
    return as_text(values.head(SAMPLE))


def _unfit(cells: pl.Series, values: pl.Series, field: Field) -> pl.Series | None:
    """Which cells hold something that did not become a value; None if there are none."""
    if values.null_count() == cells.null_count():
        return None
    lost = values.is_null() & cells.is_not_null()
    indices = lost.arg_true()
    is_empty = is_blank(cells.gather(indices))
    if field.kind in ("duration", "time"):
        never = as_text(cells.gather(indices)).str.contains(r"(?i)^(never|no|false|once|0000-00-00.*)$")
        is_empty |= never.fill_null(False)
    return None if is_empty.all() else lost.scatter(indices, ~is_empty)


def _explain(field: Field, column: str, cell: object) -> tuple[str, str]:
    problem, remedy = {
        "id": ("has been rounded like a number and has lost digits", "Export the column as text"),
        "time": ("is not a time", "Write it like 2025-04-03 14:30:00"),
        "flag": ("is neither true nor false", "Write true or false"),
        "duration": ("is not a length of time", "Write it like 90, 45m, 12h or 1d"),
        "choice": (f"is none of {', '.join(dict.fromkeys(field.choices.values()))}", "Write one of those"),
    }.get(field.kind, ("is not a number", "Write a number or leave it blank"))
    where = "" if words(column) == words(field.name) else f" (column {shown(column)})"
    return f"{field.name} {shown(cell)}{where} {problem}", with_word(field.remedy or remedy, shown(cell))


def with_word(remedy: str, cell: str) -> str:
    """`remedy` with `{word}` replaced by the cell, spelled as a setting's key."""
    word = re.sub(r"\W+", "_", unicodedata.normalize("NFC", cell).casefold()).strip("_")
    return remedy.replace("{word}", word)
