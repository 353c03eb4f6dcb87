"""A game's request for quests, and the record of what it was given."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from playwise.core.errors import PlaywiseError
from playwise.engine.conditions import Condition
from playwise.quests.queries import Request
from playwise.quests.reasons import Reason
from playwise.quests.recommender import Pick, Recommender


@dataclass(frozen=True, slots=True, kw_only=True)
class OfferRequest:
    player_id: str
    k: int = 10
    player_level: float | None = None
    """By default the last one that the player's attempts reported."""
    candidates: tuple[str, ...] | None = None
    """The only quests that the game will accept, in its own order."""
    exclude: tuple[str, ...] = ()
    where: tuple[Condition, ...] = ()
    preview: bool = False
    """A preview enrols and stores nothing."""

    def __post_init__(self) -> None:
        if not self.player_id:
            raise PlaywiseError("player_id is blank.", "Say whom the quests are for.")
        if self.k < 1:
            raise PlaywiseError(f"k is {self.k}, which leaves nothing to offer.", "Ask for 1 or more quests.")


@dataclass(frozen=True, slots=True, kw_only=True)
class Offer:
    offer_id: str | None
    """None where it is not stored: for a preview, and for a player who was erased."""
    time: datetime
    request: OfferRequest
    experiment_id: str | None
    arm: str | None
    model_version: str
    picks: tuple[Pick, ...]

    def to_dict(self) -> dict[str, Any]:
        """What the game is told."""
        return {
            "offer_id": self.offer_id,
            "experiment_id": self.experiment_id,
            "arm": self.arm,
            "model_version": self.model_version,
            "quests": [pick.row(self.request.player_id) for pick in self.picks],
        }


def in_game_order(recommender: Recommender, request: Request) -> list[Pick]:
    """The request's candidates as they were given; without any, the catalog's open quests from the top."""
    if request.candidates is None:
        allowed = recommender.query(request).allows(np.arange(len(recommender.catalog)))
        quests = [recommender.catalog.ids[quest] for quest in np.flatnonzero(allowed)[: request.count]]
    else:
        excluded = set(request.exclude)
        quests = [quest for quest in dict.fromkeys(request.candidates) if quest not in excluded]
    return [
        Pick(rank, quest, 1 / rank, None, "passthrough", Reason("game_order"), 0.0)
        for rank, quest in enumerate(quests[: request.count], 1)
    ]
