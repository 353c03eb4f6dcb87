"""The backtest: did teams that moved toward earlier advice do better than those that did not?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from playwise.coaching.features.adjusted_features import AdjustedFeatures, Seats
from playwise.coaching.features.similarity import membership
from playwise.coaching.results import Advice, Backtest
from playwise.coaching.study import Study
from playwise.core.arrays import Floats, Ints
from playwise.sources.matches.tables import MatchTables
from playwise.stats.regression import Regression, random_effects_weights

Adviser = Callable[[MatchTables], dict[str, list[Advice]]]
"""Gives the changes advised from some matches, by team id."""

_LEAST_IN_GROUP = 3


@dataclass(frozen=True, slots=True)
class _FollowUp:
    """A team's advice at one cut, with its sides before the cut and in the next period."""

    team: int
    advice: list[Advice]
    earlier: Ints
    later: Ints


def run_backtest(study: Study, advise: Adviser) -> Backtest:
    """Cut the matches into equal periods, advise at each cut from all before it, and watch the next period.

    A team that did badly tends to do better next, advice or not. So the later result is compared
    between teams with the same earlier result and rating, rather than as a raw improvement.
    """
    league, settings = study.league, study.settings.backtest
    sides, tables = league.sides, league.tables
    edges = np.linspace(0, sides.match[-1] + 1, settings.cuts + 2).round()
    advised, followed = 0, []
    for done, (cut, end) in enumerate(pairwise(edges[1:])):
        study.options.progress("Backtesting", done, settings.cuts)
        before = np.searchsorted(sides.match, cut)
        if not sides.full[:before].any():
            continue
        rows = np.arange(sides.starts[before])
        advice = advise(MatchTables(league.take(rows), tables.weapon_kills, tables.weapons))
        advised += len(advice)
        for index, team in enumerate(study.teams[: study.eligible]):
            number = sides.match[team.sides]
            earlier, later = team.sides[number < cut], team.sides[(number >= cut) & (number < end)]
            watched = sides.decided[later].sum() >= settings.later_matches and sides.decided[earlier].any()
            if team.id in advice and watched:
                followed.append(_FollowUp(index, advice[team.id], earlier, later))

    moved = np.array(list(_share_followed(study, followed))) >= settings.moved
    effect, low, high = _effect(study, followed, moved.astype(float)) or (None, None, None)
    return Backtest(
        cuts=settings.cuts,
        advised=advised,
        followed=len(followed),
        moved=int(moved.sum()),
        effect=effect,
        low=low,
        high=high,
        verdict=_conclusion(advised, low, high),
    )


def _share_followed(study: Study, followed: list[_FollowUp]) -> Iterator[float]:
    """How much of each advised change a team made, from -1 to 1, averaged over its items."""
    league = study.league
    row_sets: list[Ints] = []
    earlier_seat = {}
    for number, case in enumerate(followed):
        for position, player_id in enumerate(study.teams[case.team].player_ids):
            earlier_seat[number, player_id] = len(row_sets)
            row_sets += [league.sides.starts[period] + position for period in (case.earlier, case.later)]
    seats = Seats(league, study.rows, row_sets)
    modes = {None: None} | {name: code for code, name in enumerate(league.modes) if name is not None}
    groups = {group.name: group for group in study.groups}
    adjusted: dict[tuple[str, str | None], Floats] = {}
    for group in study.groups:
        per_seat = AdjustedFeatures(group, seats)
        adjusted |= {(group.name, name): per_seat.adjusted(code) for name, code in modes.items()}
    for number, case in enumerate(followed):
        shares = []
        for item in case.advice:
            if isinstance(item.target, str):
                feature, advised = item.target, 1.0
            else:
                feature, advised = item.feature, item.target - float(item.current or 0)
            if feature not in groups[item.profile].features:  # No coached player ever picked it.
                shares.append(0.0)
                continue
            values = adjusted[item.profile, item.mode][:, groups[item.profile].features.index(feature)]
            seat = earlier_seat[number, item.player_id]
            shares.append(np.clip(np.nan_to_num(values[seat + 1] - values[seat]) / advised, -1, 1))
        yield float(np.mean(shares))


def _effect(study: Study, followed: list[_FollowUp], moved: Floats) -> tuple[float, float, float] | None:
    if min(moved.sum(), len(moved) - moved.sum()) < _LEAST_IN_GROUP:
        return None
    league, ratings = study.league, study.ratings
    later, noise = np.array([ratings.performance(league, case.later) for case in followed]).T
    controls = np.array(
        [(ratings.performance(league, case.earlier)[0], ratings.after[case.earlier[-1]]) for case in followed]
    )
    rosters = membership([study.line_ups[case.team] for case in followed], len(study.player_ids))
    regression = Regression(later, random_effects_weights(later, noise), controls, rosters)
    if regression.df < 3:
        return None
    return regression.estimate(moved[:, None]).interval(np.ones(1), 0.05)


def _conclusion(advised: int, low: float | None, high: float | None) -> str:
    if not advised:
        return "The earlier matches gave no advice, so there is nothing to test."
    if low is None or high is None:
        return "Too few advised teams played on, some moving toward the advice and some not, to tell."
    if low <= 0 <= high:
        return "Teams that moved toward the advice did no better or worse than chance would explain."
    return (
        f"Teams that moved toward the advice did {'better' if low > 0 else 'worse'} than the others. "
        "They chose to move, so this is an association and not an experiment."
    )
