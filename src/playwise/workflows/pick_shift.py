"""How far a new fit's picks are from the serving fit's, on the same players with the same histories."""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from playwise.engine.fitting import ModelSpec, ServingModel
from playwise.engine.live_loop import Engine
from playwise.engine.memory_storage import MemoryStorage
from playwise.engine.offers import Offer, OfferRequest
from playwise.quests.recommender import Recommender
from playwise.store.schema import to_time
from playwise.store.storage import SqlStorage

_PLAYERS, _PICKS = 200, 5
_FEWEST_PLAYERS = 20
_FEWEST_REPEATED = 50
"""If fewer picks than this come again when one fit is asked twice, it draws at random: none are compared."""
_MOST_CHANGED = 0.5
_MOST_MOVED = 0.25
_SOURCES = {"cold_start": "cold-start picks", "fallback": "fallback picks"}
_FROM_MODEL, _EMPTY = "the model's own picks", "empty places"


class Shift(NamedTuple):
    text: str
    is_expected: bool
    """Another model was chosen, and it fills as many places. Its picks are then meant to differ."""


class Comparison(NamedTuple):
    players: int
    changed: float | None
    """The share of the top picks that changed, beyond what asking again changes. None for random draws."""
    sources_before: dict[str, float]
    sources_after: dict[str, float]


def compare_picks(
    storage: SqlStorage,
    spec: ModelSpec,
    before: ServingModel,
    after: ServingModel,
    clock: Callable[[], datetime],
) -> Comparison | None:
    """None where the two share too few players to tell."""
    # Players whom both know, so that a flood of new ids cannot crowd the real ones out of the sample.
    known = sorted(set(before.recommender.log.players) & set(after.recommender.log.players))
    if len(known) < _FEWEST_PLAYERS:
        return None
    players = random.Random(0).sample(known, min(_PLAYERS, len(known)))
    game = _copy_of(storage, players)
    first, again, now = (
        _previews(game, spec, fitted, players, seed, clock)
        for fitted, seed in ((before, 0), (before, 1), (after, 1))
    )
    repeated = _in_common(first, again)
    changed = 1 - _in_common(first, now) / repeated if repeated >= _FEWEST_REPEATED else None
    return Comparison(len(players), changed, _source_shares(again), _source_shares(now))


def sharp_shift(found: Comparison, old: Recommender, new: Recommender) -> Shift | None:
    findings, sources_before, sources_after = [], found.sources_before, found.sources_after
    if found.changed is not None and found.changed > _MOST_CHANGED:
        findings.append(f"{found.changed:.0%} of the top {_PICKS} picks changed")
    findings += [
        f"{source} went from {sources_before[source]:.0%} to {sources_after[source]:.0%} of all"
        for source in (*_SOURCES.values(), _EMPTY, _FROM_MODEL)
        if abs(sources_after[source] - sources_before[source]) >= _MOST_MOVED
    ]
    if not findings:
        return None
    text = (
        f"For {found.players} sampled players, {'; '.join(findings)}. "
        f"The log went from {len(old.log.attempts):,} to {len(new.log.attempts):,} attempts."
    )
    if old.name == new.name:
        return Shift(text, is_expected=False)
    lost_places = sources_before[_FROM_MODEL] - sources_after[_FROM_MODEL] >= _MOST_MOVED
    return Shift(f"It is now {new.name} in place of {old.name}. {text}", is_expected=not lost_places)


def _copy_of(storage: SqlStorage, players: list[str]) -> MemoryStorage:
    """The catalog and these players' events, without the experiments that would send them to other fits."""
    game = MemoryStorage()
    if (catalog := storage.catalog()) is not None:
        game.put_quests(catalog)
    for player in players:
        for event, arrival in storage.history(player):
            game.add_events([event], to_time(arrival))
    return game


def _previews(
    game: MemoryStorage,
    spec: ModelSpec,
    fitted: ServingModel,
    players: list[str],
    seed: int,
    clock: Callable[[], datetime],
) -> list[Offer]:
    engine = Engine(game, spec, seed=seed, clock=clock)
    engine.serve({spec.key: replace(fitted, catalog_revision=0)}, spec)  # So that it takes today's catalog.
    return [engine.offer(OfferRequest(player_id=player, k=_PICKS, preview=True)) for player in players]


def _in_common(some: list[Offer], others: list[Offer]) -> int:
    return sum(
        len({pick.quest_id for pick in one.picks} & {pick.quest_id for pick in other.picks})
        for one, other in zip(some, others, strict=True)
    )


def _source_shares(offers: list[Offer]) -> dict[str, float]:
    counts = Counter(_SOURCES.get(pick.source, _FROM_MODEL) for offer in offers for pick in offer.picks)
    places = _PICKS * len(offers)
    counts[_EMPTY] = places - counts.total()
    return {source: counts[source] / places for source in (*_SOURCES.values(), _EMPTY, _FROM_MODEL)}
