"""Coaching from a team's own matches: its players against their opponents, and wins against losses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from playwise.coaching.features.feature_groups import RESULTS, FeatureGroup, build_feature_groups
from playwise.coaching.methods.base import ranked
from playwise.coaching.results import Advice, AdviceStatus, Comparison, TeamAdvice
from playwise.coaching.study import ADVICE_KINDS, Study
from playwise.coaching.wording import SHARE
from playwise.core.arrays import Floats, Ints, Mask, spans
from playwise.sources.matches.tables import has
from playwise.stats.descriptive import divide, t_critical

_LEAST_MATCHES = 5
_LEAST_USE = 0.1
"""The mean share from which a player counts as using a weapon."""


@dataclass(frozen=True, slots=True)
class Gap:
    value: float
    other: float
    standard_error: float
    df: int
    matches: int


@dataclass(frozen=True, slots=True)
class _Case:
    """One player's one feature, in one mode, on one map, or overall."""

    player_id: str
    group: FeatureGroup
    index: int
    mode: str | None
    map: str | None
    mean: float
    win_rate: float
    gaps: dict[Literal["opponents", "losses"], Gap]


class SelfReview:
    def __init__(self, study: Study, teams: Sequence[int]) -> None:
        self._study, league, sides = study, study.league, study.league.sides
        own = league.side_of(np.concatenate([rows for team in teams for rows in study.seat_rows(team)]))
        self._rows, _ = spans(sides.starts, np.flatnonzero(np.isin(sides.match, sides.match[own])))
        self._side, frame = league.side_of(self._rows), league.take(self._rows)
        self._maps = np.full(frame.height, "")
        if has(frame, "map"):
            self._maps = frame["map"].fill_null("").to_numpy()
        game = study.game.model_copy(update={"profiles": (RESULTS, *study.game.profiles)})
        groups, _ = build_feature_groups(frame, league.tables, game)
        self._values = {
            group: self._per_match(group)
            for group in groups
            if not (group.choice and group.role == "character")
        }

    def _per_match(self, group: FeatureGroup) -> tuple[Floats, Floats]:
        """Each row's features, and those of its opponents taken together."""
        every, sums = np.arange(len(self._rows)), []
        for key in (self._study.league.sides.match[self._side], self._side):
            cell = np.unique(key, return_inverse=True)[1]
            sums.append([part[cell] for part in group.sum_by(every, cell, int(cell.max(initial=-1)) + 1)])
        (match_amounts, match_totals), (side_amounts, side_totals) = sums
        opponents = divide(match_amounts - side_amounts, match_totals - side_totals)
        return divide(group.amounts.toarray(), group.totals), opponents

    def compare(self, team: int) -> tuple[tuple[Comparison, ...], TeamAdvice]:
        """Every comparison, with Bonferroni intervals, and the advice that they give."""
        study = self._study
        cases = [
            case
            for id, rows in zip(study.teams[team].player_ids, study.seat_rows(team), strict=True)
            for case in self._cases(id, np.searchsorted(self._rows, rows))
        ]
        overall = sum(len(case.gaps) for case in cases if not (case.mode or case.map))
        narrow = sum(len(case.gaps) for case in cases) - overall
        comparisons, items = [], []
        for case in cases:
            # Overall comparisons get half of the false-alarm rate, and those by mode or map the other half.
            tests = (narrow if case.mode or case.map else overall) * (2 if narrow else 1)
            for against, gap in case.gaps.items():
                margin = gap.standard_error * t_critical(gap.df, study.settings.evidence.false_alarm / tests)
                comparison = Comparison(
                    player_id=case.player_id,
                    feature=case.group.features[case.index],
                    unit=case.group.units[case.index],
                    against=against,
                    mode=case.mode,
                    map=case.map,
                    value=gap.value,
                    other=gap.other,
                    low=gap.value - gap.other - margin,
                    high=gap.value - gap.other + margin,
                    matches=gap.matches,
                )
                comparisons.append(comparison)
                if item := _advice(case, comparison, self._card_value(case)):
                    items.append((abs(gap.value - gap.other) / margin, item))
        advice = ranked(items, study.settings.evidence.per_player)
        note = "There are too few other teams to compare with, so this rests on the team's own matches. "
        if advice:
            note += "These are associations, not proven causes: winning can itself move these numbers."
        else:
            note += "In those, no change stands out from noise."
        status: AdviceStatus = "advised" if advice else "no_peers"
        return tuple(comparisons), TeamAdvice(goal="win-rate", status=status, note=note, advice=advice)

    def _card_value(self, case: _Case) -> float | None:
        """What the player's card shows for a case over all modes and maps."""
        study, feature = self._study, case.group.features[case.index]
        for group, values in study.values.items():
            if group.name == case.group.name and feature in group.features and not (case.mode or case.map):
                return float(values[study.player_ids.index(case.player_id), group.features.index(feature)])
        return None

    def _cases(self, player_id: str, rows: Ints) -> Iterator[_Case]:
        league, sides = self._study.league, self._side[rows]
        modes, maps = league.sides.mode[sides], self._maps[rows]
        won, decided = league.sides.won[sides], league.sides.decided[sides]
        subsets: list[tuple[str | None, str | None, Mask]] = [
            *((league.modes[mode], None, modes == mode) for mode in np.unique(modes)),
            *((None, str(name), maps == name) for name in np.unique(maps)),
        ]
        scopes = [(mode, name, mask) for mode, name, mask in subsets if (mode or name) and not mask.all()]
        scopes.insert(0, (None, None, np.ones(len(rows), dtype=bool)))
        for group, (ours, theirs) in self._values.items():
            own, rivals = ours[rows], theirs[rows]
            # Skip weapons that the player hardly uses: few kills with those say nothing.
            gear = group.choice or group.role == "equipment"
            optional = np.array([gear and unit.startswith(SHARE) for unit in group.units], dtype=bool)
            used = ~optional | (np.nansum(own, axis=0) >= _LEAST_USE * len(rows))
            for index in np.flatnonzero(used).tolist():
                for mode, map_name, scope in scopes:
                    here = scope & np.isfinite(own[:, index])
                    values, settled = own[here, index], decided[here]
                    gaps: dict[Literal["opponents", "losses"], Gap] = {}
                    gap = _paired(values, rivals[here, index])
                    # Every player uses their own weapon more than their opponents do on average.
                    if gap and not (group.role == "equipment" and gap.value > gap.other):
                        gaps["opponents"] = gap
                    if gap := wins_and_losses(values[settled], won[here][settled], modes[here][settled]):
                        gaps["losses"] = gap
                    if gaps:
                        mean, win_rate = float(values.mean()), float(won[here].mean())
                        yield _Case(player_id, group, index, mode, map_name, mean, win_rate, gaps)


def _paired(ours: Floats, theirs: Floats) -> Gap | None:
    """A paired t-test's estimate, over matches."""
    known = np.isfinite(theirs)
    differences, count = (ours - theirs)[known], int(known.sum())
    if count < _LEAST_MATCHES or differences.std() < 1e-12:
        return None
    standard_error = float(differences.std(ddof=1) / np.sqrt(count))
    return Gap(float(ours[known].mean()), float(theirs[known].mean()), standard_error, count - 1, count)


def wins_and_losses(values: Floats, won: Mask, modes: Ints) -> Gap | None:
    """A regression on winning with a fixed effect per mode; of classical and HC1 errors, the larger."""
    if min(won.sum(), (~won).sum()) < _LEAST_MATCHES:
        return None
    cell = np.unique(modes, return_inverse=True)[1]
    x, y = (
        part - (np.bincount(cell, part) / np.bincount(cell))[cell] for part in (won.astype(float), values)
    )
    df = len(values) - int(cell.max()) - 2
    if x @ x < 1 or y.std() < 1e-12 or df < 1:
        return None
    difference = float(x @ y / (x @ x))
    squares = (y - difference * x) ** 2
    variance = max(squares.sum() / (x @ x), len(x) * (x**2 @ squares) / (x @ x) ** 2) / df
    in_losses = float(values.mean() - difference * won.mean())
    standard_error = max(float(np.sqrt(variance)), 1e-9)
    return Gap(in_losses + difference, in_losses, standard_error, df, len(values))


def _advice(case: _Case, comparison: Comparison, on_card: float | None) -> Advice | None:
    """Play as in the wins; or as the opponents do, if they mostly win and the team's own wins agree."""
    if not comparison.clear or case.group.role == "character" or "losses" not in case.gaps:
        return None
    wins = case.gaps["losses"]
    if comparison.against == "losses":
        current, target = case.mean, comparison.value
        low, high = (
            bound * (target - current) / (wins.value - wins.other)
            for bound in (comparison.low, comparison.high)
        )
    else:
        current, target, low, high = comparison.value, comparison.other, -comparison.high, -comparison.low
        if case.win_rate >= 0.5 or (target - current) * (wins.value - wins.other) <= 0:
            return None
    if on_card is not None:
        current, target = on_card, max(target + on_card - current, min(target, 0))
    return Advice(
        player_id=case.player_id,
        kind=ADVICE_KINDS[case.group.role],
        feature=comparison.feature,
        current=current,
        target=target,
        unit=comparison.unit,
        mode=case.mode,
        map=case.map,
        low=low,
        high=high,
        teams=1,
        matches=comparison.matches,
        profile=case.group.name,
        basis="wins" if comparison.against == "losses" else "opponents",
    )
