"""A fitted model, ready to answer. The command, the evaluation and the live loop all ask it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from playwise.quests.completion.forecast import Forecast, PlayerForecast, has_setbacks
from playwise.quests.data.attempts import PlayLog, in_order
from playwise.quests.data.catalog import Catalog
from playwise.quests.models import learns_alike, model_named, popular, random
from playwise.quests.models.protocol import Fit, Learned, Query, Training
from playwise.quests.policy.policy import Ranked, Ranker
from playwise.quests.queries import Request, current_level, make_query
from playwise.quests.reasons import Reason


@dataclass(slots=True)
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
    forecast: Forecast | None

    @classmethod
    def fitted(
        cls,
        name: str,
        training: Training,
        *,
        earlier: "Recommender | None" = None,
        forecast: Learned | None = None,
    ) -> Self:
        """Fit the model `name`, starting from `earlier` where that learned the same things.

        `forecast` stands for the training's own, where that is known or not wanted.
        """
        start = earlier.fit if earlier and learns_alike(earlier.name, name) else None
        learned = model_named(name).learn(training, start)
        return cls.of(
            name, Fit(training, {**learned, **(training.forecast if forecast is None else forecast)})
        )

    @classmethod
    def of(cls, name: str, fit: Fit) -> Self:
        cold_start_level = fit.training.settings.ranking.cold_start_level
        scorer = model_named(name).scorer(fit)
        ranker = Ranker(name, scorer, popular.scorer(fit), random.scorer(fit), cold_start_level)
        return cls(name, fit, fit.training.catalog, ranker, Forecast.of(fit.learned))

    @property
    def log(self) -> PlayLog:
        return self.fit.training.log

    def with_quests(self, changes: pl.DataFrame) -> Self:
        """The same fit serving a catalog with added or changed rows."""
        catalog = self.catalog.updated(changes)
        return replace(self, catalog=catalog, forecast=self.forecast and self.forecast.extended(catalog))

    def histories(self, plays: pl.DataFrame) -> PlayLog:
        """A `Plays` frame in this model's terms, for requests."""
        return PlayLog.of(in_order(plays), self.catalog, self.log.aspects, self.log.has_outcomes)

    def recommend(self, request: Request) -> list[Pick]:
        return self.recommend_all([request])[0]

    def recommend_all(self, requests: Sequence[Request]) -> list[list[Pick]]:
        """What each would get alone, to the last bit, and sooner."""
        queries = list(map(self.query, requests))
        return list(map(self._picks, queries, self.ranker.rank_all(queries)))

    def _picks(self, query: Query, ranked: list[Ranked]) -> list[Pick]:
        quests, ids = np.array([pick.quest for pick in ranked], np.int32), self.catalog.ids
        chances = (
            query.player_forecast.complete(quests).tolist() if query.player_forecast else [None] * len(ranked)
        )
        return [
            Pick(rank, ids[pick.quest], pick.score, chance, pick.source, pick.reason, pick.explore_chance)
            for rank, (pick, chance) in enumerate(zip(ranked, chances, strict=True), 1)
        ]

    def player_forecast(self, request: Request) -> PlayerForecast | None:
        level = current_level(request, self.fit.training)
        return PlayerForecast(self.forecast, request.history, level) if self.forecast else None

    def query(self, request: Request) -> Query:
        return make_query(request, self.fit.training, self.catalog, self.forecast)


def default_model(log: PlayLog) -> str:
    return "flow" if has_setbacks(log) else "blend"
