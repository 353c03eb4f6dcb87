"""A column of cells as the values of one kind. A cell that does not fit becomes null."""

import ast
import dataclasses
import json
import re
import unicodedata
from collections.abc import Mapping

import polars as pl

from playwise.sources.io.sheet import evaluated
from playwise.sources.options import DecimalMark, InputSettings
from playwise.sources.parse.numbers import parse_durations, parse_numbers
from playwise.sources.parse.times import TIME, from_typed, parse_times
from playwise.sources.tables.fields import Field, Kind, is_label

TRUE = ("true", "yes", "wahr", "vrai", "verdadero")
FALSE = ("false", "no", "falsch", "faux", "falso")
_FLAGS = {
    **dict.fromkeys((*TRUE, "1", "t", "y", "on", "x", "w", "win", "won", "victory", "success"), "true"),
    **dict.fromkeys((*FALSE, "0", "f", "n", "off", "l", "loss", "lose", "lost", "defeat", "fail"), "false"),
}
_NO_TEXT = (
    *("?", "NA", "N/A", "n/a", "<NA>", "NULL", "null", "\\N", "NaN", "nan"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
_NO_VALUE = (*(word.lower() for word in _NO_TEXT), "none", "nil", "nat", "-", "--", "\u2013", "\u2014", ".")
RISKY_START = "'*(?:[=+\\-@\t\r\n\uff1d\uff0b\uff0d\uff20]|# |// )"
"""Text that would pass for a formula or a comment. It is written behind an apostrophe, and read without."""
ROUNDED = r"\d(?:[.,]\d+)?(?:E\+\d\d|e\+1[6-9])"
WHOLE_FLOAT = r"\d+\.0"
"""Ids like these have been through a float. Those that have not are written behind an apostrophe."""
_UNTIDY = r"^$|[^!#-&(-*,-~]"
"""Empty text, or text with a space, a quotation mark, a plus or anything but ASCII."""
_FEW_WORDS = 100
_TYPES: dict[Kind, pl.DataType] = {
    "number": pl.Float64(),
    "duration": pl.Float64(),
    "time": TIME,
    "flag": pl.Boolean(),
    "list": pl.List(pl.String),
}


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class Style:
    """How one file spells its values. The defaults are for values that a program wrote."""

    settings: InputSettings = dataclasses.field(default_factory=InputSettings)
    mark: DecimalMark | None = "point"
    plain_is_safe: bool = True
    """Whether 1.234 can be taken at face value, since nothing in the file hints at decimal commas."""
    typed: bool = False
    """Whether the format has numbers of its own, which it spells with a point."""


def dtype_of(field: Field) -> pl.DataType:
    if field.kind == "choice":
        return pl.Enum(dict.fromkeys(field.choices.values()).keys())
    return _TYPES.get(field.kind, pl.String())


def convert(cells: pl.Series, field: Field, style: Style) -> pl.Series:
    match field.kind:
        case "id":
            ids = _ids(cells)
            return _in_one_case(ids, stray_share=0.5) if field.any_case and not is_label(cells.name) else ids
        case "text":
            text = as_text(cells)
            text = _without(text, text.is_in(_NO_TEXT))
            return _unescaped(text) if is_label(cells.name) else _in_one_case(_unescaped(text))
        case "number" | "duration":
            return _numbers(cells, field, style)
        case "time":
            return _times(cells, style.settings)
        case "flag" if cells.dtype == pl.Boolean:
            return cells
        case "flag":
            return _looked_up(cells, {**_FLAGS, **field.choices}, pl.Enum(["false", "true"])) == "true"
        case "choice":
            return _looked_up(cells, field.choices, dtype_of(field))
        case "list":
            return _lists(_ids(cells))


def is_blank(cells: pl.Series) -> pl.Series:
    """Which cells say that there is no value: empty ones, `?`, NA and their like."""
    return evaluated(as_text(cells), pl.first().str.to_lowercase().is_in(_NO_VALUE).fill_null(True))


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as text without stray spaces; null where nothing is left."""
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        dumped = [None if cell is None else json.dumps(cell, default=str) for cell in cells.to_list()]
        return pl.Series(cells.name, dumped, pl.String)
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    text = cells.cast(pl.String)
    return text if cells.dtype.is_numeric() or _is_tidy(text) else _tidied(text)


def _is_tidy(text: pl.Series) -> bool:
    return not evaluated(text, pl.first().str.contains(_UNTIDY).any()).item()


def _tidied(text: pl.Series) -> pl.Series:
    if evaluated(text, (pl.first().str.len_bytes() > pl.first().str.len_chars()).any()).item():
        # macOS and web pages spell the same name with other characters.
        text = evaluated(text, pl.first().str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True))
    text = evaluated(text, pl.first().str.strip_chars(" \t\r\n\0\ufeff\u200b\u3000"))
    if text.str.starts_with("'").any() or text.str.starts_with('="').any():
        text = text.str.replace(r'^="([^"]*)"$', "$1").str.replace(f"^'({RISKY_START})", "$1")
    return _without(text, text == "")


def _ids(cells: pl.Series) -> pl.Series:
    """Ids as text, except those whose digits a float or a spreadsheet has already rounded away."""
    if cells.dtype.is_float():
        return _without(as_text(cells), cells.abs() >= (2**24 if cells.dtype == pl.Float32 else 2**53))
    if cells.dtype != pl.String:
        return as_text(cells)
    tidy = _is_tidy(cells)
    text = cells if tidy else _tidied(cells)
    # pandas saves whole numbers as 7.0 once their column has a gap.
    if all(part.str.contains(f"^{WHOLE_FLOAT}$").all() for part in (text.head(100), text)):
        return text.str.strip_suffix(".0")
    if tidy:
        return text
    text = _without(text, evaluated(text, pl.first().str.contains(f"^{ROUNDED}$")))
    return _unescaped(text)


def _unescaped(text: pl.Series) -> pl.Series:
    if not text.str.starts_with("'").any():
        return text
    return text.str.replace(f"^'('*(?:{ROUNDED}|{WHOLE_FLOAT}))$", "$1")


def _in_one_case(text: pl.Series, *, stray_share: float = 1) -> pl.Series:
    """In a column of a few repeated words, take a stray HARDPOINT for the usual Hardpoint.

    A spelling is stray if it has at most `stray_share` of the usual one's rows.
    """
    if text.head(10 * _FEW_WORDS).n_unique() > _FEW_WORDS:
        return text
    usual: dict[str, tuple[str, int]] = {}
    respelled = {}
    counts = text.drop_nulls().alias("word").value_counts().sort("count", "word", descending=True)
    for word, count in counts.iter_rows() if counts.height <= _FEW_WORDS else ():
        if known := usual.get(word.casefold()):
            if count <= stray_share * known[1]:
                respelled[word] = known[0]
        elif count > 1:
            usual[word.casefold()] = (word, count)
    return text.replace(respelled) if respelled else text


def _numbers(cells: pl.Series, field: Field, style: Style) -> pl.Series:
    """Infinite numbers are kept, for the caller to refuse by name."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).fill_nan(None)
    if cells.dtype == pl.String and style.plain_is_safe:
        plain = evaluated(cells, pl.first().cast(pl.Float64, strict=False))
        if plain.null_count() == cells.null_count():
            return plain.fill_nan(None)
    text = as_text(cells)
    mark = style.mark
    if style.typed and mark == "comma" and text.str.contains(r"^-?\d{1,3}\.\d{3}$").any():
        mark = style.settings.decimal  # Text elsewhere does not tell whether 1.234 is text too.
    numbers = parse_numbers(text, mark, plain_is_safe=style.plain_is_safe, typed=style.typed).fill_nan(None)
    if field.kind == "duration":
        numbers = numbers.fill_null(parse_durations(text))
    if field.choices:
        numbers = numbers.fill_null(_looked_up(text, field.choices, pl.Float64()))
    return numbers


def _times(cells: pl.Series, settings: InputSettings) -> pl.Series:
    if cells.dtype in (pl.Datetime, pl.Date) or cells.dtype.is_numeric():
        return from_typed(cells, settings)
    return parse_times(as_text(cells), settings)


def _looked_up(cells: pl.Series, choices: Mapping[str, str], dtype: pl.DataType) -> pl.Series:
    """Each distinct cell is looked up once, so that a long column costs one pass."""
    if cells.dtype not in (pl.String, pl.Categorical):
        cells = as_text(cells)
    known = {word_key(word): value for word, value in choices.items()}
    distinct = cells.unique().drop_nulls()
    values = pl.Series([known.get(word_key(text or "")) for text in as_text(distinct)], dtype=pl.String)
    found = (
        pl.first()
        .to_physical()
        .replace_strict(distinct.to_physical(), values.cast(dtype), default=None, return_dtype=dtype)
    )
    return evaluated(cells, found)


def word_key(word: str) -> str:
    """A word normalised for comparison: `Gave up`, `gave_up` and `GAVE-UP!` are one, as are 1 and 1.0."""
    plain = unicodedata.normalize("NFKC", word).strip().casefold()
    return re.sub(r"(?<=\w)[\W_]+(?=[^\W\d])|(?<=\w)[.!]$|(?<=\d)[.,]0+$|(?<=\w)[ _](?=\d)", "", plain)


def _lists(text: pl.Series) -> pl.Series:
    items = {cell: _items(cell) for cell in _without(text, is_blank(text)).drop_nulls().unique()}
    return pl.Series(text.name, [items.get(cell) for cell in text], pl.List(pl.String))


def _items(cell: str) -> list[str]:
    """The items of `["a", "b"]`, `['a', 'b']`, `{a,b}`, `a; b`, `a|b` or `a, b`."""
    if cell[0] + cell[-1] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):
            try:
                if isinstance(items := parse(cell), list):
                    return [str(item).strip() for item in items if item not in (None, "")]
            except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                continue
        cell = cell[1:-1]
    separator = next((mark for mark in ";|\n" if mark in cell), ",")
    return [item for part in cell.split(separator) if (item := part.strip().strip("'\""))]


def _without(values: pl.Series, unwanted: pl.Series) -> pl.Series:
    return values.set(unwanted.fill_null(False), None) if unwanted.any() else values
