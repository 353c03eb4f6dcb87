"""The JSON `context` that the service keeps with events and exposures, as columns."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from playwise.sources.parse.cells import as_text
from playwise.sources.tables.fields import find_column
from playwise.sources.tables.reader import EXTRA
from playwise.sources.telemetry.parameters import as_strings, typed


def with_context(frame: pl.DataFrame, texts: pl.Series, names: Sequence[str]) -> pl.DataFrame:
    """`frame` with a column for each of the named keys that any of `texts` has.

    There is a text for each row. A dot leads into a nested object.
    """
    if not names:
        return frame
    distinct = texts.drop_nulls().unique()
    objects = [_flattened(json.loads(text)) for text in distinct]
    keys = sorted({name for each in objects for name in each})
    for key in dict.fromkeys(filter(None, (find_column(name, keys) for name in names))):
        values = as_strings([each.get(key) for each in objects])
        column = texts.replace_strict(distinct, values, default=None, return_dtype=pl.String)
        if EXTRA + key in frame:
            column = column.fill_null(as_text(frame[EXTRA + key]))
        frame = frame.with_columns(typed(column.alias(EXTRA + key)))
    return frame


def _flattened(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
