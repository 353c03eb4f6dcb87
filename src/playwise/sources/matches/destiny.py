"""Bungie's match reports and manifest as the coach's tables."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path

import polars as pl

from playwise.core.errors import PlaywiseError, suggest
from playwise.core.notes import warn
from playwise.sources.bungie.cache import FORMAT
from playwise.sources.bungie.manifest import CACHE, HOW_TO_GET, load_manifest
from playwise.sources.bungie.modes import mode_name, mode_numbers
from playwise.sources.bungie.reports import NO_WEAPON, WANTED, read_reports
from playwise.sources.io.formats import each_of, listed
from playwise.sources.matches.fields import WEAPON_FIELDS, named_columns
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.tables import MatchTables
from playwise.sources.options import ReadOptions
from playwise.sources.tables.reader import Source, Sources, read_table

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".xls", ".ods")


def are_reports(sources: Sources) -> bool:
    """Whether the first source is plainly Bungie's: a report, or a folder of them."""
    first = each_of(sources)[0]
    if not isinstance(first, str | PathLike):
        return False
    path = Path(first)
    try:
        for file in islice(path.glob("*.json*"), 5) if path.is_dir() else filter(Path.is_file, [path]):
            with file.open("rb") as content:
                start = content.read(4096)
            if b'"activityDetails"' in start or FORMAT.encode() in start:
                return True
    except OSError:
        pass  # The reader that is tried instead will say what is wrong.
    return False


def read_destiny(
    sources: Sources, game: GameSpec, modes: str | Sequence[str], weapons: Source | None, options: ReadOptions
) -> MatchTables:
    """`weapons` is a manifest or a weapon table; without it, a manifest is looked for with the reports."""
    numbers, given = mode_numbers(modes), listed(sources)
    files = [file for file in given if isinstance(file, Path)]
    if len(files) < len(given):
        raise PlaywiseError(
            "Destiny 2 is read from Bungie's match reports, not from data frames.",
            "Give files, folders or zip archives of reports; for a match table, leave the game out.",
        )
    described = None if weapons is None else _given_weapons(weapons, options)
    if isinstance(weapons, str | PathLike):
        files = [file for file in files if file.name != Path(weapons).name or not file.samefile(weapons)]
    reports = read_reports(files, modes=numbers, manifests=weapons is None, progress=options.progress)
    matches = reports.matches
    for name in named_columns(game).keys() - set(matches.columns):
        raise PlaywiseError(
            f'The game file names the column "{name}", which reports lack.', suggest(name, matches.columns)
        )
    if not matches[WANTED].any():
        played = matches.unique("match_id")["mode"].sort().value_counts(sort=True)
        raise PlaywiseError(
            f"No match is in {' or '.join(map(mode_name, numbers))}.",
            f"Choose from: {', '.join(f'{mode} ({count:,})' for mode, count in played.iter_rows())}.",
        )

    if described is None:
        described = reports.weapons
    if described is None and (caches := _caches(files)):
        described = load_manifest(caches[0]).frame()
    if described is None:
        warn(f"There is no weapon manifest, so the advice is on play style alone. {HOW_TO_GET}")
        assert reports.weapon_kills is not None
        unnamed = reports.weapon_kills.filter(pl.col("weapon") != NO_WEAPON)["weapon"].n_unique()
        return MatchTables(matches, counts={**reports.counts, "weapons left out without a manifest": unnamed})
    # With a class but no slot, kills without a weapon count toward the total and toward nothing else.
    unarmed = pl.DataFrame({"weapon": [NO_WEAPON], "class": ["No weapon"]})
    described = pl.concat([described.cast(pl.String), unarmed], how="diagonal")
    return replace(reports, weapons=described)


def _given_weapons(weapons: Source, options: ReadOptions) -> pl.DataFrame:
    if isinstance(weapons, str | PathLike) and Path(weapons).suffix.lower() not in _TABLE_SUFFIXES:
        path = Path(weapons)
        return load_manifest(path / CACHE if path.is_dir() else path).frame()
    fields = [replace(field, required=field.name != "name", blank_ok=True) for field in WEAPON_FIELDS]
    return read_table(weapons, fields, options, what="weapon table", others=False).frame


def _caches(files: Sequence[Path]) -> list[Path]:
    """Caches beside the reports, or a level up, where `fetch` puts its own."""
    folders = dict.fromkeys(file.parent for file in files)
    parents = [folder.absolute().parent for folder in folders if folder.absolute().name == "reports"]
    return [path for folder in (*folders, *parents) if (path := folder / CACHE).is_file()]
