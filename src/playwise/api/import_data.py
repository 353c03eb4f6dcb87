from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import get_args

from sqlalchemy import Connection

from playwise.config.settings import Config, Overrides, load_settings
from playwise.core.errors import PlaywiseError, suggest
from playwise.core.progress import Progress
from playwise.sources.bungie.reports import WANTED
from playwise.sources.matches.destiny import are_reports, read_destiny
from playwise.sources.matches.game_file import find_game, load_game
from playwise.sources.matches.reader import read_matches
from playwise.sources.tables.catalog import read_catalog
from playwise.sources.tables.experiments import read_assignments
from playwise.sources.tables.plays import read_plays
from playwise.sources.tables.reader import Sources
from playwise.sources.tables.simulated import is_simulated
from playwise.store import archive, importing, matches, quests, refits, state
from playwise.store.database import Database
from playwise.workflows.import_kinds import Kind, by_kind, options_by_kind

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
    of assignments, told apart by its columns unless `kind` says plays, catalog, matches or assignments.
    `game` is as for `coach`, and is kept for the service's coach. Importing rows again changes nothing.
    """
    if kind is not None and kind not in get_args(Kind):
        raise PlaywiseError(f'There is no kind "{kind}".', suggest(kind, get_args(Kind)))
    chosen, now = load_settings(config, settings), datetime.now(UTC)
    options = chosen.reading(columns, skip_bad_rows, progress)
    game = game or ("destiny2" if are_reports(files) else None)
    found = by_kind(files, kind or ("matches" if game else None), options)
    game = game or next(map(str, found.get("game", ())), None)
    game_file = None if game is None else find_game(game)
    rules = None if game_file is None else load_game(game_file)
    reading = options_by_kind(found, options)
    exports = [archive.load(Path(str(folder))) for folder in found.get("export", ())]
    catalogs = [read_catalog(each, reading["catalog"]) for each in found.get("catalog", ())]
    plays = read_plays(found["plays"], reading["plays"], to_store=True).frame if "plays" in found else None
    assigned = read_assignments(found["assignments"], options) if "assignments" in found else None
    tables = None
    if "matches" in found and rules is not None and rules.reader == "bungie":
        # The reports' modes are not stored, so the choice among them is made now.
        tables = read_destiny(found["matches"], rules, chosen.coach.modes, None, options)
        tables = replace(tables, matches=tables.matches.filter(WANTED).drop(WANTED))
    elif "matches" in found:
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
        frames = plays, *catalogs, None if tables is None else tables.matches
        if any(is_simulated(frame) for frame in frames if frame is not None):
            state.put_document(connection, "simulated", True)
            state.bump(connection, "models")
        return counts

    options.progress("Storing", 0, None)
    with Database.open(db) as database:
        return {table: {name: own[name] for name in _COUNTS} for table, own in database.write(store).items()}
