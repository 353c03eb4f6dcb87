"""Strict settings from a TOML file and dotted overrides."""

import tomllib
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from playwise.core.errors import PlaywiseError, suggest

S = TypeVar("S", bound="Section")


class Section(BaseModel):
    """A group of settings. Unknown keys are refused, so that a slip cannot pass for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def read_toml(path: str | PathLike[str]) -> dict[str, Any]:
    """Read a TOML file in whichever encoding an editor saved it."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise PlaywiseError(f"{path}: {error.strerror}.", "Check the path.") from error
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except tomllib.TOMLDecodeError as error:
        raise PlaywiseError(
            f"{path} is not valid TOML: {error}.", "Mend that line; text needs straight double quotes."
        ) from error


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `overrides` laid over it, table by table."""
    result = dict(base)
    for key, value in overrides.items():
        below = result.get(key)
        both_tables = isinstance(below, Mapping) and isinstance(value, Mapping)
        result[key] = merged(result[key], value) if both_tables else value
    return result


def nested(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """Turn {"tensor.ranks": x} into {"tensor": {"ranks": x}}."""
    result: dict[str, Any] = {}
    for key, value in dotted.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        result = merged(result, value)
    return result


def validated(kind: type[S], values: Mapping[str, Any], *, origin: str = "Settings") -> S:
    """Check `values` against `kind`; the error names the key, and the nearest one if it is unknown."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"])
        if first["type"] == "extra_forbidden":
            raise PlaywiseError(
                f'{origin}: there is no key "{_first_leaf(key, first["input"])}".',
                suggest(_first_leaf(key, first["input"]), setting_keys(kind)),
            ) from None
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "missing":
            raise PlaywiseError(f'{origin}: "{key}" is missing.', "Add it.") from None
        subject = f"{key} = {first['input']!r} is not allowed" if key else "these values do not go together"
        raise PlaywiseError(f"{origin}: {subject}.", f"{problem.rstrip('.')}.") from None


def setting_keys(kind: type[BaseModel]) -> Iterator[str]:
    """Every dotted key that `kind` accepts."""
    for name, field in kind.model_fields.items():
        key = field.alias or name
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from (f"{key}.{inner}" for inner in setting_keys(field.annotation))
        else:
            yield key


def _first_leaf(key: str, value: object) -> str:
    while isinstance(value, Mapping) and value:
        inner, value = next(iter(value.items()))
        key = f"{key}.{inner}"
    return key
