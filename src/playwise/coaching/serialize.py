"""Result values as JSON has them. A field's name is its key, so renaming one breaks users' programs."""

import math
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any

FOR_PAGES = {"pages_only": True}
"""The metadata of a field that stays out of the JSON, and so may change."""


def finite_or_none(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def to_json_value(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return finite_or_none(value)
    if isinstance(value, tuple | list):
        return [to_json_value(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    return {name: to_json_value(getattr(value, name)) for name in _keys(value.__class__)}


@cache
def _keys(kind: Any) -> list[str]:
    inherited = getattr(kind.__base__, "__dataclass_fields__", ())
    names = [part.name for part in fields(kind) if part.metadata != FOR_PAGES]
    # Its own fields come before the inherited ones, so that a team starts with its id.
    return sorted(names, key=lambda name: name in inherited)
