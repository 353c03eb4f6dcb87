"""Conditions on the context that a game sends with a request, such as platform == "ios"."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import model_validator

from playwise.core.errors import PlaywiseError
from playwise.core.settings import Section

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def as_label(value: object) -> str:
    """A value as text, in which 3, 3.0 and "3" are one."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def wanted_values(pairs: Iterable[str]) -> dict[str, list[str]]:
    """From texts such as platform=ios. A column that is named twice may have either value."""
    values: dict[str, list[str]] = {}
    for pair in pairs:
        column, equals, value = pair.partition("=")
        if not (equals and column.strip() and value.strip()):
            raise PlaywiseError(f'"{pair}" is not a column and a value.', "Write it like platform=ios.")
        values.setdefault(column.strip(), []).append(value.strip())
    return values


class Target(Section):
    """Letter case does not count. A list equals each of its items; a blank passes only `!=` and `not in`."""

    field: str
    op: Literal["==", "!=", "<", "<=", ">", ">=", "in", "not in"]
    value: bool | float | str | tuple[float | str, ...]

    @model_validator(mode="after")
    def _value_suits_the_operator(self) -> Self:
        if isinstance(self.value, tuple) != (self.op in ("in", "not in")):
            raise ValueError('"in" and "not in" take a list, and the other operators one value')
        if self.op in _ORDERINGS and not isinstance(self.value, float):
            raise ValueError(f'Give "{self.op}" a number')
        return self

    def __str__(self) -> str:
        values = self.value if isinstance(self.value, tuple) else (self.value,)
        return f"{self.field} {self.op} {', '.join(map(as_label, values))}"

    def holds(self, context: Mapping[str, Any]) -> bool:
        given = context.get(self.field)
        if self.op in _ORDERINGS:
            return isinstance(given, int | float) and _ORDERINGS[self.op](given, self.value)
        found = given is not None and not _labels(given).isdisjoint(_labels(self.value))
        return found if self.op in ("==", "in") else not found

    def excludes(self, other: "Target") -> bool:
        """Whether nobody can meet both. Only a condition that lists its values can tell."""
        if self.field != other.field or self.op not in ("==", "in"):
            return False
        values = self.value if isinstance(self.value, tuple) else (self.value,)
        return not any(other.holds({self.field: value}) for value in values)


def _labels(value: object) -> set[str]:
    return {as_label(each).casefold() for each in (value if isinstance(value, list | tuple) else [value])}
