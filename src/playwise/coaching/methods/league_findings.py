"""The check against the whole league: which features go with winning, or with learning."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from playwise.coaching.features.adjusted_features import AdjustedFeatures
from playwise.coaching.features.feature_groups import FeatureGroup
from playwise.coaching.features.similarity import membership
from playwise.coaching.methods.within_team_effects import Feature, WithinTeamEffects
from playwise.coaching.results import Finding, Goal
from playwise.coaching.study import Study
from playwise.core.arrays import Floats, Ints
from playwise.stats.descriptive import mean_and_std, t_critical
from playwise.stats.regression import Regression, SlopeEstimate, between_variance

_MAIN_PART = 0.7
"""Of the false-alarm rate, the part for the main tests. Single modes and weapon classes share the rest."""
_LOOSEST = 0.05
"""However many features are found, no interval is narrower than the usual 95%."""
_UNEVEN = 0.01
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
    """Each eligible team's result, its variance from luck, and the matches behind it."""

    values: Floats
    noise: Floats
    matches: Ints
    within_team: WithinTeamEffects


def league_effects(
    study: Study,
    per_seat: dict[FeatureGroup, AdjustedFeatures],
    goal: Goal,
    outcomes: dict[int | None, TeamOutcomes],
) -> list[LeagueEffects]:
    """Take the feature that stands out most, then test the others beside it, until none stands out.

    That keeps a feature from being named only because it travels with another. The first must pass
    Bonferroni's threshold over every feature and mode, and the k-th k times that level, as in
    Benjamini and Hochberg's rule. The intervals are widened to match.
    """
    scopes = [_ModeRegression(study, per_seat, mode, outcome) for mode, outcome in outcomes.items()]
    named = any(group.choice for group in study.advisable("equipment"))
    main = [
        (group, index)
        for group, index in scopes[0].candidates
        if group.choice or group.role == "style" or not named
    ]
    others = sum(len(scope.candidates) for scope in scopes) - len(main)
    rate = study.settings.evidence.false_alarm
    main_level = rate * (_MAIN_PART if others else 1) / max(len(main), 1)
    other_level = rate * (1 - _MAIN_PART) / max(others, 1)

    whole, by_mode = scopes[0], scopes[1:]
    selected = whole.select(main, [], main_level)
    # What clearly holds in some modes only is left for those modes to find.
    uneven = [feature for feature in selected if _differs_by_mode(feature, selected, by_mode)]
    overall = [feature for feature in selected if feature not in uneven]
    classes = whole.select([item for item in whole.candidates if item not in main], selected, other_level)
    models = [
        whole.effects(goal, overall, uneven, main_level),
        whole.effects(goal, classes, selected, other_level),
    ]
    for scope in by_mode:
        found = scope.select(scope.candidates, overall + classes, other_level)
        models.append(scope.effects(goal, found, overall + classes, other_level))
    return [effects for effects in models if effects is not None]


def _differs_by_mode(feature: Feature, selected: list[Feature], scopes: list["_ModeRegression"]) -> bool:
    """Cochran's Q over the modes' own estimates."""
    others = [other for other in selected if other != feature]
    estimates = [scope.estimate([feature], others) for scope in scopes if feature in scope.candidates]
    usable = [(own.coefficients[0], own.covariance[0, 0]) for own in estimates if own.covariance[0, 0] > 0]
    if len(usable) < 2:
        return False
    slopes, variances = np.array(usable).T
    misfit = ((slopes - np.average(slopes, weights=1 / variances)) ** 2 / variances).sum()
    return bool(chdtrc(len(slopes) - 1, misfit) < _UNEVEN)


class _ModeRegression:
    """The eligible teams' mean habits in one mode, or over all."""

    def __init__(
        self,
        study: Study,
        per_seat: dict[FeatureGroup, AdjustedFeatures],
        mode: int | None,
        outcome: TeamOutcomes,
    ) -> None:
        self._mode, self._mode_name = mode, None if mode is None else study.league.modes[mode]
        teams = np.flatnonzero(np.isfinite(outcome.values))
        self._values, self._matches = outcome.values[teams], int(outcome.matches[teams].sum())
        self._weights = 1 / (between_variance(self._values, outcome.noise[teams]) + outcome.noise[teams])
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
        # A weapon must not take the credit for the class that carries it.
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
            within, pull = self._within_team.information(candidates, given + found)
            t = np.nan_to_num(
                (slopes * precision + pull)
                / np.sqrt(np.where(precision > 0, precision + np.diag(within), np.nan))
            )
            # Of two weapons that mirror each other, the better one is named.
            best = int((abs(t) + 1e-6 * (t > 0)).argmax())
            if abs(t[best]) <= t_critical(regression.df - 1, min(level * (len(found) + 1), _LOOSEST)):
                break
            found.append(candidates[best])
        return found

    def effects(
        self, goal: Goal, features: list[Feature], given: list[Feature], level: float
    ) -> LeagueEffects | None:
        if not features:
            return None
        level = min(level * len(features), _LOOSEST)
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
