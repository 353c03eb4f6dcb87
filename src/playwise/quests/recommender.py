"""A fitted model, ready to answer. The command, the evaluation and the live loop all ask it."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from playwise.quests.attempts import Attempts, PlayLog, in_order
from playwise.quests.catalog import Catalog
from playwise.quests.eligibility import eligibility
from playwise.quests.model import Fit, Query, Training
from playwise.quests.models import model_named, popular, random
from playwise.quests.ranker import Ranker
from playwise.quests.reasons import Reason

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    player_id: str
    history: Attempts
    """The player's whole history, whether or not the fit saw it."""
    count: int = 10
    now: float | None = None
    """Seconds since 1970."""
    level: float | None = None
    """By default the last one in the history."""
    candidates: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    seed: int = 0


@dataclass(frozen=True, slots=True)
class Pick:
    rank: int
    quest_id: str
    score: float
    p_complete: float | None
    source: str
    reason: Reason
    explore_chance: float

    def row(self, player_id: str) -> dict[str, Any]:
        """As `recommend` prints it."""
        return {
            "player_id": player_id,
            "rank": self.rank,
            "quest_id": self.quest_id,
            "score": self.score,
            "p_complete": self.p_complete,
            "source": self.source,
            "reason": self.reason.text,
            "reason_code": self.reason.code,
            "reason_args": self.reason.args,
        }


@dataclass(frozen=True, eq=False)
class Recommender:
    """Never changes once made, so threads can share it and a refit ends in one swap."""

    name: str
    fit: Fit
    catalog: Catalog
    ranker: Ranker

    @classmethod
    def fitted(cls, name: str, training: Training, *, earlier: "Recommender | None" = None) -> Self:
        """Fit the model `name`, starting from `earlier` where that is the same model."""
        start = earlier.fit if earlier and earlier.name == name else None
        return cls.of(name, Fit(training, model_named(name).learn(training, start)))

    @classmethod
    def of(cls, name: str, fit: Fit) -> Self:
        cold_start_level = fit.training.settings.ranking.cold_start_level
        scorer = model_named(name).scorer(fit)
        ranker = Ranker(name, scorer, popular.scorer(fit), random.scorer(fit), cold_start_level)
        return cls(name, fit, fit.training.catalog, ranker)

    @property
    def log(self) -> PlayLog:
        return self.fit.training.log

    def with_quests(self, changes: pl.DataFrame) -> Self:
        """The same fit serving a catalog with added or changed rows."""
        return replace(self, catalog=self.catalog.updated(changes))

    def histories(self, plays: pl.DataFrame) -> PlayLog:
        """A `Plays` frame in this model's terms, for requests."""
        return PlayLog.of(in_order(plays), self.catalog, self.log.aspects, self.log.has_outcomes)

    def recommend(self, request: Request) -> list[Pick]:
        ids = self.catalog.ids
        return [
            Pick(rank, ids[pick.quest], pick.score, None, pick.source, pick.reason, pick.explore_chance)
            for rank, pick in enumerate(self.ranker.rank(self.query(request)), 1)
        ]

    def query(self, request: Request) -> Query:
        history, catalog = request.history, self.catalog
        levels = (request.level, history.last_level, self.log.first_level)
        level = next((level for level in levels if level is not None), None)
        candidates = None if request.candidates is None else np.unique(catalog.known(request.candidates))
        allows = eligibility(
            catalog,
            history,
            now=request.now,
            level=level,
            excluded=catalog.known(request.exclude),
            candidates=candidates,
            repeat_completed=self.fit.training.settings.ranking.repeat_completed,
        )
        # A player's draws depend on them alone, not on who else was asked about first.
        rng = np.random.default_rng([request.seed, zlib.crc32(request.player_id.encode()), len(history)])
        return Query(history, catalog, request.count, level, allows, candidates, rng)
