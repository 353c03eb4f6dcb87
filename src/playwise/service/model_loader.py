"""Loading the fits that the database says are serving, and swapping them into a replica's engine."""

import logging
import threading
from typing import Any

from playwise.engine.fitting import ServingModel
from playwise.engine.live_loop import Engine
from playwise.quests.queries import Request
from playwise.service.shared_cache import SharedCache
from playwise.store import models, state
from playwise.store.database import Database, Unavailable

logger = logging.getLogger(__name__)


class ModelLoader:
    def __init__(self, database: Database, engine: Engine, shared_cache: SharedCache | None) -> None:
        self._database, self._engine, self._shared_cache = database, engine, shared_cache
        self._revision = -1
        self._lock = threading.Lock()
        self.simulated = False
        """Whether the database holds simulated play, which every page must then say."""
        self.unloadable: dict[str, str] = {}
        """Why each version that should be serving is not."""

    def refresh(self) -> None:
        """Load what is new, and then swap. Requests go on with the old models until then."""
        with self._lock:
            if (revision := self._database.read(state.revisions).models) == self._revision:
                return
            with self._database.snapshot() as connection:
                default, wanted = models.default_spec(connection), models.serving(connection)
                self.simulated = bool(state.document(connection, "simulated"))
                stand_in = models.stand_in_key(connection)
            loaded, unloadable = {}, {}
            for key, fit in wanted.items():
                if (current := self._engine.models.get(key)) is not None:
                    loaded[key] = current
                try:
                    if current is None or current.version != fit.version:
                        loaded[key] = _warmed(self._load(fit))
                        logger.info("Serving %s.", fit.version)
                except (Unavailable, OSError):
                    raise
                except Exception as error:
                    logger.exception("The model %s cannot be loaded.", fit.version)
                    unloadable[fit.version] = str(error)
            if stand_in in loaded:
                loaded.setdefault(default.key, loaded[stand_in])
            self._engine.serve(loaded, default)
            if self._shared_cache:
                self._shared_cache.keep_only(wanted.values())
            self._revision, self.unloadable = revision, unloadable

    def _load(self, fit: models.ModelVersion) -> ServingModel:
        if self._shared_cache:
            return self._shared_cache.load(self._database, fit)
        return models.load(self._database, fit)

    def listing(self) -> dict[str, Any]:
        with self._database.snapshot() as connection:
            default, kept = models.default_spec(connection), models.versions(connection)
            promoted = state.document(connection, "promoted") is not None
        rows = [
            {"version": fit.version, "status": fit.status, "fitted_at": fit.fitted_at, **fit.summary}
            | {"is_default": fit.spec.key == default.key}
            for fit in kept
        ]
        return {"default": default.model, "promoted": promoted, "models": rows}


def _warmed(fitted: ServingModel) -> ServingModel:
    """A model's first answer compiles kernels and fills caches, which no player should wait for."""
    recommender, log = fitted.recommender, fitted.recommender.log
    level = recommender.fit.training.settings.ranking.cold_start_level
    history = log.attempts[log.rows(0) if log.players else slice(0)]
    recommender.recommend_all([Request(player_id="", history=history, level=at) for at in (level, level - 1)])
    return fitted
