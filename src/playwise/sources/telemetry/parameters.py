"""Events' parameters as columns. A game may send one as text in this build and as a number in the next."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import msgspec
import polars as pl

from playwise.core.notes import warn
from playwise.sources.bad_rows import shown
from playwise.sources.io import limits
from playwise.sources.io.sheet import distinct_headers, evaluated
from playwise.sources.options import InputSettings
from playwise.sources.parse.cells import Style, convert, dtype_of, is_blank
from playwise.sources.parse.columns import CODE, MOSTLY
from playwise.sources.tables.fields import Field, is_label, key
from playwise.sources.tables.reader import EXTRA

_FLAGS = {"true": True, "false": False}
_NO_VALUE = ["", "null", "NULL", "\\N", "(not set)"]


def as_strings(values: list[Any]) -> pl.Series:
    """Values of any type as text, in which 7, 7.0 and "7" are one."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int}:
        with suppress(TypeError, OverflowError):
            return pl.Series(values, dtype=pl.Int64).cast(pl.String)
    if not kinds <= {str}:
        values = [value if value is None or type(value) is str else _text(value) for value in values]
    return pl.Series(values, dtype=pl.String)


def stripped(text: pl.Expr) -> pl.Expr:
    """Without spaces around it, and null where it says that there is no value."""
    text = text.str.strip_chars()
    return pl.when(~text.is_in(_NO_VALUE)).then(text)


def _text(value: object) -> str | None:
    if type(value) is float:
        return str(value).removesuffix(".0") if math.isfinite(value) else None
    if not isinstance(value, bool | list | dict):
        return str(value)
    try:
        return msgspec.json.encode(value).decode()
    except RecursionError:
        return "..."


def parameter_columns(
    events: Sequence[dict[str, Any]],
    keys: Collection[str],
    all_but: re.Pattern[str] | None = None,
    prefix: str = "",
    depth: int = 1,
) -> Iterator[pl.Series]:
    """Text for each parameter with one of the `keys`, and with `all_but`, each whose key it does not match.

    Nested ones get dotted names.
    """
    names = dict.fromkeys(chain.from_iterable(events))
    if all_but:
        limits.check_columns("The export, with its events' parameters,", len(names))
    for name in names:
        (header,) = distinct_headers([prefix + name])
        is_wanted = key(header) in keys or (all_but and not all_but.fullmatch(key(header)))
        if not is_wanted and not any(wanted.startswith(key(header)) for wanted in keys):
            continue
        values = list(map(dict.get, events, repeat(name)))
        if depth < limits.NESTING and dict in set(map(type, values)):
            inner = [value if type(value) is dict else {} for value in values]
            yield from parameter_columns(inner, keys, all_but, f"{header}.", depth + 1)
            values = [None if type(value) is dict else value for value in values]
        if is_wanted and (column := evaluated(as_strings(values), stripped(pl.first()))).count():
            yield column.alias(header)


def converted(text: pl.Series, field: Field, settings: InputSettings | None = None) -> pl.Series:
    """As a plain log's field is, with null for what does not fit."""
    if not text.count():
        return text.cast(dtype_of(field))
    return convert(text, field, Style(settings=settings or InputSettings())).alias(text.name)


def typed(text: pl.Series) -> pl.Series:
    """Numbers if all cells are, else true and false, else text. JSON has one way to write each."""
    if is_label(text.name):
        return text
    numbers = text.cast(pl.Float64, strict=False)
    words = text.filter(numbers.is_null()).drop_nulls().unique(maintain_order=True)
    words = words.filter(~is_blank(words))
    if words.is_empty():
        if text.str.contains(CODE).any():
            return text
        return numbers.set(~numbers.is_finite().fill_null(True), None)
    if not numbers.count() and words.str.to_lowercase().is_in(list(_FLAGS)).all():
        return text.str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    if numbers.count() >= MOSTLY * text.count():
        name = shown(text.name.removeprefix(EXTRA))
        warn(f"{shown(words[0])} is not a number, so all of parameter {name} is read as text.")
    return text
