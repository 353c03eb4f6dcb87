"""Telling the files of an import apart."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from playwise.sources.io.formats import each_of
from playwise.sources.matches.fields import MATCH_FIELDS
from playwise.sources.options import ReadOptions
from playwise.sources.tables.experiments import ASSIGNMENTS_PREFIX
from playwise.sources.tables.fields import Field, match_columns
from playwise.sources.tables.plays import CATALOG_PREFIX, PLAYER_ID, QUEST_ID
from playwise.sources.tables.reader import Source, Sources, column_names
from playwise.sources.telemetry.detection import is_export
from playwise.store import archive

Kind = Literal["plays", "catalog", "matches", "assignments"]

_ONLY_IN_MATCHES = {field.name for field in MATCH_FIELDS} - {"player_id", "time"}
_SIGNS = (
    PLAYER_ID,
    QUEST_ID,
    *(field for field in MATCH_FIELDS if field.name in ("match_id", "team")),
    Field("arm", "id", weak_spellings=("variant", "ab_variant", "ab_group", "test_group", "bucket", "group")),
    # A log whose player column has an unknown name must not pass for a catalog.
    Field("of_play", "text", weak_spellings=("outcome", "result", "success", "win", "timestamp", "event_id")),
)


def options_by_kind(kinds: Collection[str], options: ReadOptions) -> dict[str, ReadOptions]:
    """Where kinds are mixed, each takes the keys of `--map` that are its own. A log takes the shared ones."""
    mapped = dict.fromkeys(get_args(Kind), options.columns)
    if set(kinds) == {"catalog"}:
        mapped["catalog"] = {
            CATALOG_PREFIX + n.removeprefix(CATALOG_PREFIX): c for n, c in options.columns.items()
        }
    if "assignments" in kinds:
        mapped["plays"] = {n: c for n, c in mapped["plays"].items() if not n.startswith(ASSIGNMENTS_PREFIX)}
    if "plays" in kinds and "matches" in kinds:
        mapped["plays"] = {n: c for n, c in mapped["plays"].items() if n not in _ONLY_IN_MATCHES}
        mapped["matches"] = {n: c for n, c in options.columns.items() if n in _ONLY_IN_MATCHES}
    return {kind: replace(options, columns=columns) for kind, columns in mapped.items()}


def by_kind(files: Sources, kind: str | None, options: ReadOptions) -> dict[str, list[Source]]:
    found, seen = defaultdict[str, list[Source]](list), set()
    for source in each_of(files):
        path = Path(source).absolute() if isinstance(source, str | PathLike) else None
        if path is None:
            found[kind or _kind_of(source, "The data frame", options)].append(source)
        elif path not in seen:
            seen.add(path)
            special = "export" if archive.is_archive(path) else "game" if path.suffix == ".toml" else None
            found[special or kind or _kind_of(source, str(source), options)].append(source)
    return dict(found)


def _kind_of(source: Source, name: str, options: ReadOptions) -> Kind:
    if is_export(source, options):
        return "plays"
    headers = column_names(source, options)
    mapped = {key.removeprefix(ASSIGNMENTS_PREFIX): column for key, column in options.columns.items()}
    # Each on its own, since a column's other readings must not hide it here.
    has = {
        field.name
        for field in _SIGNS
        if match_columns(name, headers, [field], {n: c for n, c in mapped.items() if n == field.name})
    }
    if {"match_id", "team"} <= has:
        return "matches"
    if has.isdisjoint({"player_id", "of_play"}):
        return "catalog"
    return "assignments" if "arm" in has and "quest_id" not in has else "plays"
