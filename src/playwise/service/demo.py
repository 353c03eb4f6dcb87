"""`playwise demo --serve`: the service on a database of simulated play."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path

from sqlalchemy import Connection

from playwise.config.settings import load_settings
from playwise.core.errors import PlaywiseError
from playwise.core.progress import Progress, silent
from playwise.engine.memory_storage import MemoryStorage
from playwise.quests.settings import QuestSettings
from playwise.service.server import run_server
from playwise.simulation import league
from playwise.simulation.game import Game
from playwise.simulation.presets import preset_named
from playwise.simulation.settings import SimulateSettings
from playwise.sources.matches.tables import MatchTables
from playwise.store import events, experiments, keys, matches, offers, quests, refits, state, traffic
from playwise.store.database import Database
from playwise.workflows.demo import QUICK_CLUSTERS, demo_league

logger = logging.getLogger(__name__)

_DAYS = 14
_SETTINGS = {"service.log_requests": False, **QUICK_CLUSTERS}


class _RecentGame(Game):
    """It ends now, so that the dashboard has traffic to show."""

    def __init__(self, seed: int, storage: MemoryStorage, end: datetime) -> None:
        self._opening = end - timedelta(days=_DAYS)
        super().__init__("quick", preset_named("quick"), QuestSettings(), seed, storage)

    def now(self) -> datetime:
        return self._opening + timedelta(seconds=self.seconds)


def serve_demo(
    *,
    out: str | PathLike[str] = "playwise-demo",
    port: int = 8000,
    seed: int = 0,
    on_ready: Callable[[str, str], object],
    progress: Progress | None = None,
) -> None:
    """Run the service on loopback, on two simulated weeks of a bucket test and a simulated league.

    The database is playwise.db in `out`. An earlier demo's is used again, with whatever was tried in it.
    `on_ready` is called with the service's URL and a new admin key.
    """
    file, now = Path(out, "playwise.db"), datetime.now(UTC).replace(microsecond=0)
    with Database.open(file) as database:
        if database.read(state.document, "simulated"):
            logger.info("Using %s again. Delete it to start afresh.", file)
        elif any(database.read(traffic.totals).values()):
            raise PlaywiseError(
                f"{file} holds data that is not a demo's, so it stays.", "Choose another --out."
            )
        else:
            logger.info("Simulating two weeks of play and a league.")
            game = _RecentGame(seed, storage := MemoryStorage(), now)
            # The run ends a day after the last one that is followed, and players are to arrive until its end.
            game.run(SimulateSettings(arrival_days=_DAYS, refit_hours=24), -1, progress or silent)
            teams = demo_league(seed)
            database.write(_fill, game, storage, MatchTables(teams.matches, weapons=teams.weapons), now)
        key = database.write(keys.create, "admin", "Demo", now)["secret"]
    run_server(
        load_settings(None, _SETTINGS),
        db=file,
        host="127.0.0.1",
        port=port,
        workers=1,
        seed=seed,
        on_ready=lambda url, _: on_ready(url, key),
    )


def _fill(
    connection: Connection, game: Game, storage: MemoryStorage, tables: MatchTables, now: datetime
) -> None:
    assigned, catalog = storage.assignments(game.experiment.id), storage.catalog()
    assert catalog is not None
    quests.put(connection, catalog)
    experiments.restore(connection, [game.experiment], assigned, {game.experiment.id: assigned.height})
    played = (event for player_id in assigned["player_id"] for event in storage.events(player_id))
    events.add(connection, sorted(played, key=lambda event: event.time or now), now, as_if_live=True)
    offers.add(connection, storage.offers)
    matches.add(connection, tables)
    matches.put_description(connection, "game", league.GAME.model_dump(mode="json"))
    state.put_document(connection, "simulated", True)
    refits.request(connection, "import", now)
