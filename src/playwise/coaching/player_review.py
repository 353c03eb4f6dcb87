"""Coaching for one player, with or without a fixed team: form, pool, percentiles, and what to play."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.special import expit

from playwise.coaching import wording
from playwise.coaching.data.rosters import RosterBook
from playwise.coaching.data.team_selection import player_names
from playwise.coaching.features.adjusted_features import AdjustedFeatures, Seats
from playwise.coaching.features.feature_groups import RESULTS, FeatureGroup, build_feature_groups
from playwise.coaching.features.rating import POINTS, points
from playwise.coaching.focus import FocusFinder
from playwise.coaching.result_builder import kills_per_death, percentiles
from playwise.coaching.results import Form, PlayerReview, PoolEntry, Trait, finite_or_none
from playwise.coaching.settings import CoachSettings
from playwise.coaching.win_model import terms
from playwise.coaching.win_model.choices import Choice
from playwise.coaching.win_model.model import LEAST_GAIN, WinModel
from playwise.core.arrays import Floats, Ints, Mask
from playwise.stats.descriptive import Z_95

_LEAST_MATCHES, _MOST_PEERS = 5, 500
"""Percentiles are among the players of a role with this many matches, or a sample of them."""
_MOST_IN_POOL = 12
_MOST_EACH_WAY = 3


def review_player(model: WinModel, player: int, settings: CoachSettings) -> PlayerReview:
    season, league = model.season, model.season.league
    players = np.append(player, _peers(model, player))
    sample = np.flatnonzero(np.isin(league.player, players))
    rows = [sample[league.player[sample] == each] for each in players]
    game = season.game.model_copy(update={"profiles": (RESULTS, *season.game.profiles)})
    groups, _ = build_feature_groups(league.take(sample), league.tables, game)
    sides, id = league.side_of(rows[0]), league.player_ids[player]

    won, expected = _results(model, sides)
    recent = slice(-settings.recent_matches, None)
    mean, deviation = _strength(model, player)
    role = int(model.roles.of_player[player])
    pool = [entry for choice in season.choices for entry in _pool(model, player, choice)]
    learn = max((entry for entry in pool if entry.play == "learn"), key=lambda e: e.gain or 0, default=None)
    pool = [entry for entry in pool if entry.play != "learn" or entry is learn]
    styles = [group for group in groups if group.name != RESULTS.name]
    return PlayerReview(
        id=id,
        name=player_names(league, rows[0]).get(id, id),
        matches=len(sides),
        rating=points(mean),
        rating_low=points(mean) - Z_95 * POINTS * deviation,
        rating_high=points(mean) + Z_95 * POINTS * deviation,
        role=model.roles.names[role] if role >= 0 else None,
        form=Form(len(won[recent]), int(won[recent].sum()), float(expected[recent].sum())),
        pool=tuple(pool),
        percentiles=tuple(own for own in _traits(model, groups, sample, rows) if not wording.is_nil(own)),
        compared_with=len(players) - 1,
        focus=FocusFinder(model, styles, sample).focus(rows[0]),
        history=RosterBook(league, sides).rosters(sides),
        note=_note(model, pool),
        surplus=tuple(np.cumsum(won - expected).tolist()),
    )


def _peers(model: WinModel, player: int) -> Ints:
    roles, is_peer = model.roles.of_player, model.season.history.matches >= _LEAST_MATCHES
    if roles[player] >= 0:
        is_peer &= roles == roles[player]
    is_peer[player] = False
    return np.random.default_rng(0).permutation(np.flatnonzero(is_peer))[:_MOST_PEERS]


def _results(model: WinModel, sides: Ints) -> tuple[Floats, Floats]:
    """Of those sides that the model learned from: the result, and the chance that it gave beforehand."""
    season = model.season
    first, second = season.line_ups.first, season.line_ups.second
    chance = np.full(len(season.side_won) + 1, np.nan)
    chance[first], chance[second] = expit(model.forecasts), expit(-model.forecasts)
    own = sides[sides >= season.first_side] - season.first_side
    own = own[np.isfinite(chance[own])]
    return season.side_won[own].astype(float), chance[own]


def _strength(model: WinModel, player: int) -> tuple[float, float]:
    """The log-odds of a side of such players before they pick, and its standard deviation."""
    alone = model.line_ups(np.arange(2), (np.array([0]), np.array([-1])), np.array([player]), {}, {})
    own = [
        term for term in model.posterior.terms if term in (terms.SKILL, terms.EXPERIENCE, terms.PERFORMANCE)
    ]
    features = model.posterior.stack(model.design.blocks(alone, own)) * model.season.team_size
    return float(model.posterior.effects(features)[0]), float(model.posterior.deviations(features)[0])


def _pool(model: WinModel, player: int, choice: Choice) -> Iterator[PoolEntry]:
    """What they play, most first, and the best option of their role that they do not."""
    season, players = model.season, np.array([player])
    shares, in_pool = (
        season.history.recent_shares(choice, players)[0],
        season.history.pool(choice, players)[0],
    )
    if not shares.any():
        return
    own = (season.line_ups.player == player) & (choice.picks >= 0)
    played, wins = (
        np.bincount(choice.picks[own], part, len(shares))
        for part in (None, season.side_won[season.side[own]])
    )
    verdicts: dict[int, Literal["more", "less", "learn"]] = {}
    figures = np.full((3, len(shares)), np.nan)
    if model.validation.passed:
        less_usual = sparse.csr_array(np.eye(len(shares)) - shares)
        gain, low, high = figures[:] = model.gains(less_usual @ model.option_features(choice, players, {}))
        is_good = (low > 0) & (gain >= LEAST_GAIN)
        is_good &= model.roles.fitting(choice, model.roles.of_player[players])[0]
        is_bad = (high < 0) & (gain <= -LEAST_GAIN) & in_pool
        verdicts |= dict.fromkeys(_best(gain, is_good & in_pool, _MOST_EACH_WAY), "more")
        verdicts |= dict.fromkeys(_best(-gain * shares, is_bad, _MOST_EACH_WAY), "less")
        verdicts |= dict.fromkeys(_best(gain, is_good & ~in_pool, 1), "learn")
    for option in dict.fromkeys([*_best(shares, shares > 0, _MOST_IN_POOL), *verdicts]):
        own_gain, own_low, own_high = map(finite_or_none, figures[:, option])
        yield PoolEntry(
            feature=choice.name,
            choice=choice.options[option],
            matches=int(played[option]),
            wins=int(wins[option]),
            share=float(shares[option]),
            gain=own_gain,
            low=own_low,
            high=own_high,
            play=verdicts.get(option),
        )


def _best(scores: Floats, among: Mask, count: int) -> list[int]:
    return [index for index in np.argsort(-scores, kind="stable").tolist() if among[index]][:count]


def _traits(model: WinModel, groups: list[FeatureGroup], sample: Ints, rows: list[Ints]) -> Iterator[Trait]:
    """The first player's numbers, ranked among the others' after allowing for modes and results."""
    league = model.season.league
    ratios = kills_per_death(league, rows)
    if np.isfinite(ratios[0]):
        yield _trait("kills to deaths", None, ratios[0], ratios)
    seats = Seats(league, sample, rows)
    for group in groups:
        if not group.choice:
            per_seat = AdjustedFeatures(group, seats)
            raw, adjusted = per_seat.raw(None)[0], per_seat.adjusted(None)
            for index in np.flatnonzero(np.isfinite(raw)).tolist():
                yield _trait(group.features[index], group.units[index], raw[index], adjusted[:, index])


def _trait(label: str, unit: str | None, value: float, compared: Floats) -> Trait:
    return Trait(label, float(value), unit, finite_or_none(percentiles(compared[:1], compared[1:])[0]))


def _note(model: WinModel, pool: list[PoolEntry]) -> str:
    if not model.validation.passed:
        return model.validation.note
    found = wording.EXPECT if any(entry.play for entry in pool) else "No pick is clearly better or worse."
    return " ".join(filter(None, (found, model.kills_note)))
