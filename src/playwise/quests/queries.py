"""From what a game asks to what a model is asked."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playwise.core.arrays import Mask
from playwise.quests.completion.forecast import Forecast, PlayerForecast
from playwise.quests.data.attempts import Attempts
from playwise.quests.data.catalog import Catalog
from playwise.quests.models.protocol import Query, Training
from playwise.quests.policy.eligibility import eligibility


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    player_id: str
    history: Attempts
    """The player's whole history, whether or not the fit saw it."""
    count: int = 10
    now: float | None = None
    """Seconds since 1970."""
    known_until: float | None = None
    """Where `history` comes from an export, when that ends. Silence after it is not absence."""
    level: float | None = None
    """By default the last one in the history."""
    candidates: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    among: Mask | None = None
    """Marks the quests of the catalog that pass the game's filters."""
    seed: int = 0


def current_level(request: Request, training: Training) -> float | None:
    level = request.history.last_level if request.level is None else request.level
    return training.log.first_level if level is None else level


def make_query(
    request: Request, training: Training, catalog: Catalog, forecast: Forecast | None = None
) -> Query:
    history, level = request.history, current_level(request, training)
    candidates = None if request.candidates is None else np.unique(catalog.known(request.candidates))
    allows = eligibility(
        catalog,
        history,
        now=request.now,
        level=level,
        excluded=catalog.known(request.exclude),
        candidates=candidates,
        among=request.among,
        repeat_completed=training.settings.ranking.repeat_completed,
    )
    until, last = request.known_until or request.now, history.last_time
    return Query(
        history=history,
        catalog=catalog,
        count=request.count,
        level=level,
        idle=0.0 if until is None or last is None else until - last,
        allows=allows,
        candidates=candidates,
        player_forecast=PlayerForecast(forecast, history, level) if forecast else None,
        # A player's draws depend on them alone, not on who else was asked about first.
        rng=np.random.default_rng([request.seed, zlib.crc32(request.player_id.encode()), len(history)]),
    )
