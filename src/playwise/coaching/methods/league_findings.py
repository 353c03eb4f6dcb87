"""The evidence method's check on the whole league: which features go with winning, or with learning."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from playwise.coaching.features.adjusted_features import AdjustedFeatures
from playwise.coaching.features.feature_groups import FeatureGroup
from playwise.coaching.features.similarity import membership
from playwise.coaching.methods.within_team_effects import Feature, WithinTeamEffects, within_team_effects
from playwise.coaching.results import Finding, Goal
from playwise.coaching.study import Study
from playwise.core.arrays import Floats, Ints
from playwise.stats.descriptive import mean_and_std, t_critical
from playwise.stats.regression import Regression, SlopeEstimate, random_effects_weights

SMALLEST_LEAGUE = 8
"""The fewest teams to compare with, and to regress over."""

_LEAST_IN_MODE = 3
_MAIN_PART = 0.7
"""Of the false-alarm rate, the part for the main tests. Single modes and weapon classes share the rest."""
_LARGEST_LEVEL = 0.05
"""However many features are found, no interval is narrower than the usual 95%."""
_HETEROGENEITY_LEVEL = 0.01
_LEAST_DF = 4
_TEAMS_PER_CONTROL = 10
_REGULAR_USE = 0.25


@dataclass(frozen=True, slots=True)
class LeagueEffects:
    """The features that stand out in one mode, or over all (None), and their joint estimate."""

    mode: int | None
    features: list[Feature]
    estimate: SlopeEstimate
    level: float
    findings: list[Finding]


@dataclass(frozen=True, slots=True)
class TeamOutcomes:
    """In one mode or over all (None): each eligible team's result, its sampling variance and its matches."""

    mode: int | None
    values: Floats
    noise: Floats
    matches: Ints
    within_team: WithinTeamEffects


def league_effects(
    study: Study, per_seat: dict[FeatureGroup, AdjustedFeatures], goal: Goal
) -> list[LeagueEffects]:
    """Forward selection: take the most significant feature, and test the others given it, until none is.

    That keeps a feature from being named only because it correlates with another. The first must pass
    Bonferroni's threshold over every feature and mode, and the k-th k times that level, as in
    Benjamini and Hochberg's rule. The intervals are widened to match.
    """
    regressions = [_ModeRegression(study, per_seat, outcome) for outcome in _outcomes(study, goal)]
    if not regressions:
        return []
    all_modes, *by_mode = regressions
    names_weapons = any(group.choice for group in study.advisable("equipment"))
    main = [
        (group, index)
        for group, index in all_modes.candidates
        if group.choice or group.role == "style" or not names_weapons
    ]
    others = sum(len(regression.candidates) for regression in regressions) - len(main)
    rate = study.settings.evidence.false_alarm
    main_level = rate * (_MAIN_PART if others else 1) / max(len(main), 1)
    other_level = rate * (1 - _MAIN_PART) / max(others, 1)

    selected = all_modes.select(main, [], main_level)
    # What clearly holds in some modes only is left for those modes to find.
    heterogeneous = [feature for feature in selected if _differs_by_mode(feature, selected, by_mode)]
    overall = [feature for feature in selected if feature not in heterogeneous]
    classes = all_modes.select(
        [item for item in all_modes.candidates if item not in main], selected, other_level
    )
    found_effects = [
        all_modes.effects(goal, overall, heterogeneous, main_level),
        all_modes.effects(goal, classes, selected, other_level),
    ]
    for regression in by_mode:
        found = regression.select(regression.candidates, overall + classes, other_level)
        found_effects.append(regression.effects(goal, found, overall + classes, other_level))
    return [effects for effects in found_effects if effects is not None]


def _outcomes(study: Study, goal: Goal) -> Iterator[TeamOutcomes]:
    """Over all modes (None) and then by mode, wherever enough teams have an outcome."""
    league, teams = study.league, study.teams[: study.eligible]
    if goal == "learning-rate":
        slopes, noise = study.slopes.measured[: study.eligible], study.slopes.noise[: study.eligible]
        if np.isfinite(slopes).sum() >= SMALLEST_LEAGUE:
            matches = np.array([team.matches for team in teams])
            yield TeamOutcomes(None, slopes, noise, matches, WithinTeamEffects({}))
        return
    modes = [code for code, name in enumerate(league.modes) if name is not None and len(league.modes) > 1]
    for mode in (None, *modes):
        played = [team.sides for team in teams]
        if mode is not None:
            played = [sides[league.sides.mode[sides] == mode] for sides in played]
        values, noise = np.array([study.ratings.performance(league, sides) for sides in played]).T
        matches = np.array([len(sides) for sides in played])
        if mode is not None:
            values[matches < _LEAST_IN_MODE] = np.nan
        if np.isfinite(values).sum() >= SMALLEST_LEAGUE:
            yield TeamOutcomes(mode, values, noise, matches, within_team_effects(study, mode))


def _differs_by_mode(feature: Feature, selected: list[Feature], by_mode: list["_ModeRegression"]) -> bool:
    """Cochran's Q over the modes' own estimates."""
    others = [other for other in selected if other != feature]
    estimates = [
        regression.estimate([feature], others) for regression in by_mode if feature in regression.candidates
    ]
    usable = [(own.coefficients[0], own.covariance[0, 0]) for own in estimates if own.covariance[0, 0] > 0]
    if len(usable) < 2:
        return False
    slopes, variances = np.array(usable).T
    q = ((slopes - np.average(slopes, weights=1 / variances)) ** 2 / variances).sum()
    return bool(chdtrc(len(slopes) - 1, q) < _HETEROGENEITY_LEVEL)


class _ModeRegression:
    """The eligible teams' outcome on their players' mean adjusted features, in one mode or over all."""

    def __init__(
        self, study: Study, per_seat: dict[FeatureGroup, AdjustedFeatures], outcome: TeamOutcomes
    ) -> None:
        mode = outcome.mode
        self._mode, self._mode_name = mode, None if mode is None else study.league.modes[mode]
        teams = np.flatnonzero(np.isfinite(outcome.values))
        self._values, self._matches = outcome.values[teams], int(outcome.matches[teams].sum())
        self._weights = random_effects_weights(self._values, outcome.noise[teams])
        self._within_team = outcome.within_team
        self._rosters = membership(study.line_ups, len(study.player_ids))[teams]
        sizes = np.array([len(line_up) for line_up in study.line_ups])
        seats = membership(np.split(np.arange(sizes.sum()), np.cumsum(sizes)[:-1]), int(sizes.sum()))[teams]

        self._means: dict[FeatureGroup, Floats] = {}
        self._steps: dict[FeatureGroup, Floats] = {}
        self.candidates: list[Feature] = []
        characters: list[tuple[int, Feature]] = []
        for group, own in per_seat.items():
            adjusted, raw = own.adjusted(mode), np.nan_to_num(own.raw(mode))
            self._means[group] = seats @ np.nan_to_num(adjusted) / sizes[teams, None]
            self._steps[group] = np.ones(adjusted.shape[1]) if group.choice else mean_and_std(adjusted)[1]
            users = np.count_nonzero(seats @ (raw >= _REGULAR_USE if group.choice else raw != 0), axis=0)
            for index in np.flatnonzero(users >= study.settings.evidence.min_teams).tolist():
                if group.role == "character":
                    characters.append((int(users[index]), (group, index)))
                else:
                    self.candidates.append((group, index))
        # Control for the commonest classes, so that a weapon is not credited with its class's effect.
        characters.sort(key=lambda entry: -entry[0])
        self._controls = [feature for _, feature in characters[: len(teams) // _TEAMS_PER_CONTROL]]

    def _columns(self, features: list[Feature]) -> Floats:
        columns = [self._means[group][:, index] for group, index in features]
        return np.column_stack([np.empty((len(self._values), 0)), *columns])

    def _regression(self, given: list[Feature]) -> Regression:
        return Regression(self._values, self._weights, self._columns(self._controls + given), self._rosters)

    def estimate(self, features: list[Feature], given: list[Feature]) -> SlopeEstimate:
        between = self._regression(given).estimate(self._columns(features))
        return between.combined(*self._within_team.information(features, given))

    def select(self, candidates: list[Feature], given: list[Feature], level: float) -> list[Feature]:
        found: list[Feature] = []
        while candidates and (regression := self._regression(given + found)).df > _LEAST_DF:
            slopes, precision = regression.marginal_slopes(self._columns(candidates))
            within, information = self._within_team.information(candidates, given + found)
            pooled_precision = np.where(precision > 0, precision + np.diag(within), np.nan)
            t = np.nan_to_num((slopes * precision + information) / np.sqrt(pooled_precision))
            # Of two weapons with equal and opposite effects, the better one is named.
            best = int((abs(t) + 1e-6 * (t > 0)).argmax())
            if abs(t[best]) <= t_critical(regression.df - 1, min(level * (len(found) + 1), _LARGEST_LEVEL)):
                break
            found.append(candidates[best])
        return found

    def effects(
        self, goal: Goal, features: list[Feature], given: list[Feature], level: float
    ) -> LeagueEffects | None:
        if not features:
            return None
        level = min(level * len(features), _LARGEST_LEVEL)
        estimate, findings = self.estimate(features, given), []
        for unit_change, (group, index) in zip(np.eye(len(features)), features, strict=True):
            step = float(self._steps[group][index])
            gain, low, high = estimate.interval(step * unit_change, level)
            if low > 0 or high < 0:
                findings.append(
                    Finding(
                        goal=goal,
                        profile=group.name,
                        feature=group.features[index],
                        unit=group.units[index],
                        mode=self._mode_name,
                        step=step,
                        gain=gain,
                        low=low,
                        high=high,
                        teams=len(self._values),
                        matches=self._matches,
                    )
                )
        return LeagueEffects(self._mode, features, estimate, level, findings) if findings else None
