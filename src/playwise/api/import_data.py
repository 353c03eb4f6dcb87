from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from sqlalchemy import Connection

from playwise.api.settings import Config, Overrides, load_settings
from playwise.coaching.fields import MATCH_FIELDS
from playwise.coaching.game_file import find_game, load_game
from playwise.coaching.reading import read_matches
from playwise.core.errors import PlaywiseError, suggest
from playwise.core.progress import Progress
from playwise.experiments.tables import ASSIGNMENTS_PREFIX, read_assignments
from playwise.sources.catalog import read_catalog
from playwise.sources.fields import match_columns
from playwise.sources.options import ReadOptions
from playwise.sources.plays import CATALOG_PREFIX, PLAYER_ID, QUEST_ID, read_plays
from playwise.sources.table import Source, Sources, column_names
from playwise.store import archive, importing, matches, quests, refits, state
from playwise.store.database import Database

Kind = Literal["plays", "catalog", "matches", "assignments"]

_SIDES = [field for field in MATCH_FIELDS if field.name in ("match_id", "team")]
_ONLY_IN_MATCHES = {field.name for field in MATCH_FIELDS} - {"player_id", "time"}
_COUNTS = ("accepted", "duplicates", "erased")


def import_data(
    files: Sources,
    *,
    db: str | PathLike[str] | None = None,
    kind: str | None = None,
    game: str | PathLike[str] | None = None,
    columns: Mapping[str, str] | None = None,
    skip_bad_rows: bool = False,
    config: Config = None,
    settings: Overrides = None,
    progress: Progress | None = None,
) -> dict[str, dict[str, int]]:
    """Add files to the service's database, all or nothing, and count by table what was new.

    Each is a folder that `export_data` wrote, a game file, or a play log, catalog, table of matches or list
    of assignments, told apart by its columns unless `kind` says
    (plays, catalog, matches or assignments). `game` is as for `coach`, and is kept for
    the service's coach. Importing the same rows again changes nothing.
    """
    if kind is not None and kind not in get_args(Kind):
        raise PlaywiseError(f'There is no kind "{kind}".', suggest(kind, get_args(Kind)))
    chosen, now = load_settings(config, settings), datetime.now(UTC)
    options = chosen.reading(columns, skip_bad_rows, progress)
    found = _by_kind(files, kind or ("matches" if game else None), options)
    game = game or next(map(str, found.get("game", ())), None)
    game_file = None if game is None else find_game(game)
    rules = None if game_file is None else load_game(game_file)
    reading = _options_by_kind(found, options)
    exports = [archive.load(Path(str(folder))) for folder in found.get("export", ())]
    catalogs = [read_catalog(each, reading["catalog"]) for each in found.get("catalog", ())]
    plays = read_plays(found["plays"], reading["plays"]).frame if "plays" in found else None
    assigned = read_assignments(found["assignments"], options) if "assignments" in found else None
    tables = None
    if "matches" in found:
        folder = game_file and game_file.parent
        tables = read_matches(found["matches"], rules, reading["matches"], game_folder=folder)[0]

    def store(connection: Connection) -> dict[str, Counter[str]]:
        counts, before = defaultdict[str, Counter[str]](Counter), quests.definitions(connection)
        for export in exports:
            for table, own in archive.restore(connection, export).items():
                counts[table].update(own)
        for catalog in catalogs:
            importing.add_quests(connection, catalog)
        if plays is not None:
            counts["events"].update(importing.add_plays(connection, plays, chosen.input, now))
        # By the outcome, since a catalog and a log's features can both bear on one quest.
        changed = {id for id, text in quests.definitions(connection).items() if before.get(id) != text}
        given = {
            id for each in (*catalogs, *(e.tables["quests"] for e in exports)) for id in each["quest_id"]
        }
        if changed or given:
            counts["quests"].update(accepted=len(changed), duplicates=len(given - changed))
        if assigned is not None:
            counts["assignments"].update(importing.add_assignments(connection, assigned, now))
        if tables is not None:
            counts["matches"].update(importing.add_matches(connection, tables))
        if rules is not None:
            matches.describe(connection, "game", rules.model_dump(mode="json"))
            counts["game"].update(accepted=1)
        if "events" in counts and counts["events"]["accepted"]:
            refits.request(connection, "import", now)
        if any(importing.is_simulated(frame) for frame in (plays, *catalogs) if frame is not None):
            state.put_document(connection, "simulated", True)
        return counts

    options.progress("Storing", 0, None)
    with Database.open(db) as database:
        return {table: {name: own[name] for name in _COUNTS} for table, own in database.write(store).items()}


def _options_by_kind(kinds: Collection[str], options: ReadOptions) -> dict[str, ReadOptions]:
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


def _by_kind(files: Sources, kind: str | None, options: ReadOptions) -> dict[str, list[Source]]:
    given = files if isinstance(files, Sequence) and not isinstance(files, str) else [files]
    if not given:
        raise PlaywiseError("No file was given.", "Give a file, a folder or a data frame.")
    found, seen = defaultdict[str, list[Source]](list), set()
    for source in given:
        path = Path(source).absolute() if isinstance(source, str | PathLike) else None
        if path is None:
            found[kind or _kind_of(source, "The data frame", options)].append(source)
        elif path not in seen:
            seen.add(path)
            special = "export" if archive.is_archive(path) else "game" if path.suffix == ".toml" else None
            found[special or kind or _kind_of(source, str(source), options)].append(source)
    return dict(found)


def _kind_of(source: Source, name: str, options: ReadOptions) -> Kind:
    headers = column_names(source, options)
    # Each on its own, since a column's other readings must not hide it here.
    has = {
        field.name
        for field in (PLAYER_ID, QUEST_ID, *_SIDES)
        if match_columns(
            name, headers, [field], {n: c for n, c in options.columns.items() if n == field.name}
        )
    }
    if {"match_id", "team"} <= has:
        return "matches"
    if "player_id" not in has:
        return "catalog"
    return "plays" if "quest_id" in has or "type" in headers else "assignments"
