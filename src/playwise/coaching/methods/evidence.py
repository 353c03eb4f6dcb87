"""The default method: pool several similar, better teams, and keep what the whole league bears out."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from playwise.coaching.features.adjusted_features import AdjustedFeatures, Seats
from playwise.coaching.features.feature_groups import FeatureGroup
from playwise.coaching.methods.base import Method
from playwise.coaching.methods.league_findings import LeagueEffects, TeamOutcomes, league_effects
from playwise.coaching.methods.player_changes import ChangeFinder, MatchUp
from playwise.coaching.methods.within_team_effects import WithinTeamEffects, within_team_effects
from playwise.coaching.results import Advice, AdviceStatus, Finding, Goal, TeamAdvice
from playwise.coaching.study import ADVICE_KINDS, Study
from playwise.core.arrays import Floats, Ints, Mask

SMALLEST_LEAGUE = 8
"""With fewer teams to compare with than this, a team is coached from its own matches."""

_LEAST_IN_MODE = 3


class EvidenceMethod(Method):
    caveat = "Findings are associations, not proven causes."
    needs_adjusted_features = True
    reviews_named_teams = True

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self._slopes, self._settings = study.slopes, study.settings.evidence
        # Teams that are alike in what is being advised would have nothing new to show.
        self._spaces = {role: study.space(role) for role in (None, *ADVICE_KINDS)}
        self._first_seat = np.cumsum([0, *map(len, study.line_ups)])
        self._effects: dict[Goal, list[LeagueEffects]] = {}
        self._changes: dict[Goal, list[ChangeFinder]] = {}

    def findings(self) -> tuple[Finding, ...]:
        return tuple(
            item
            for all_effects in self._effects.values()
            for effects in all_effects
            for item in effects.findings
        )

    def advise(self, team: int) -> TeamAdvice | None:
        if np.isfinite(self._spaces[None].distances(team)).sum() < SMALLEST_LEAGUE:
            return None
        verdict = self._toward(team, self._study.goal(team))
        # A few matches rarely show who learns faster; a young team should not go without for that.
        if self._study.options.goal == "auto" and verdict.goal == "learning-rate" and not verdict.advice:
            return self._toward(team, "win-rate")
        return verdict

    def _toward(self, team: int, goal: Goal) -> TeamAdvice:
        study, settings, first = self._study, self._settings, self._study.settings.first_pairs
        better, distances = self._better(team, goal), self._spaces[None].distances(team)
        peers = self._nearest(distances, better)
        changes, items = self._supported(goal), []
        for role in ADVICE_KINDS:
            own = [change for change in changes if change.group.role == role]
            if own and len(peers) >= settings.min_teams:
                space = self._spaces[role]
                pooled = self._nearest(space.distances(team), better)
                opposite = np.array([sorted(pairs) for pairs in space.pairs(team, pooled, first)])[:, :, 1].T
                seats = np.arange(*self._first_seat[team : team + 2])
                match_up = MatchUp(seats, pooled, self._first_seat[pooled] + opposite)
                for change in own:
                    reach = self._share_of_matches(team, change.mode)
                    items += [((item.gain or 0) * reach, item) for item in change.for_team(match_up)]
        advice = ranked(items, settings.per_player)

        aim = "winning" if goal == "win-rate" else "improving faster"
        status: AdviceStatus = "advised"
        note = (
            f"These changes come from {len(peers)} similar, better teams, and go with {aim} across the "
            f"league's {study.eligible:,} teams. They are associations, not proven causes."
        )
        if not any(study.advisable(role) for role in ADVICE_KINDS):
            status, note = "nothing_to_advise_on", "The matches hold no weapons or style to compare."
        elif len(peers) < settings.min_teams:
            status = "no_better_team"
            note = f"Fewer than {settings.min_teams} comparable teams are clearly better than this one."
        elif not advice:
            status = "no_clear_change"
            note = (
                f"Nothing stands out from noise for this team: what goes with {aim} in the league, it "
                "either does already, or too few similar, better teams do."
                if changes
                else f"Nothing stands out from noise: across {study.eligible:,} teams, no weapon or style "
                f"goes with {aim} more than chance would explain."
            )
        nearest = [
            study.counterparts(None, team, peer, self._spaces[None].pairs(team, peers[:1], first)[0])
            for peer in peers[:1]
        ]
        similar = study.peers(peers if len(peers) else self._nearest(distances, ~better), distances)
        return TeamAdvice(
            goal=goal, status=status, note=note, advice=advice, similar=similar, counterparts=tuple(nearest)
        )

    def _better(self, team: int, goal: Goal) -> Mask:
        slopes = self._slopes
        mean, variance = self._study.strengths.T if goal == "win-rate" else (slopes.shrunk, slopes.variance)
        margin = ndtri(self._settings.better) * np.sqrt(variance + variance[team])
        return (mean - mean[team] > margin + 1e-12)[: self._study.eligible]

    def _nearest(self, distances: Floats, among: Mask) -> Ints:
        """Of teams that are equally near, those whose rating is surest come first."""
        teams = np.flatnonzero(among & np.isfinite(distances))
        return teams[np.lexsort((self._study.strengths[teams, 1], distances[teams]))][: self._settings.peers]

    def _share_of_matches(self, team: int, mode: int | None) -> float:
        if mode is None:
            return 1.0
        league = self._study.league
        return float(
            np.mean(league.sides.mode[league.side_of(np.concatenate(self._study.seat_rows(team)))] == mode)
        )

    @cached_property
    def _per_seat(self) -> dict[FeatureGroup, AdjustedFeatures]:
        study = self._study
        rows = [own for team in range(len(study.teams)) for own in study.seat_rows(team)]
        seats = Seats(study.league, study.rows, rows)
        return {group: AdjustedFeatures(group, seats) for group in study.groups}

    def _supported(self, goal: Goal) -> list[ChangeFinder]:
        if goal not in self._effects:
            outcomes = self._outcomes(goal)
            all_effects = (
                league_effects(self._study, self._per_seat, goal, outcomes)
                if None in outcomes
                else []
            )
            self._effects[goal] = all_effects
            self._changes[goal] = [
                ChangeFinder(self._study, effects, group, self._per_seat[group])
                for effects in all_effects
                for group in dict.fromkeys(group for group, _ in effects.features)
            ]
        return self._changes[goal]

    def _outcomes(self, goal: Goal) -> dict[int | None, TeamOutcomes]:
        """By mode, the overall one first, wherever enough teams have one."""
        study, league = self._study, self._study.league
        teams, outcomes = study.teams[: study.eligible], dict[int | None, TeamOutcomes]()
        if goal == "learning-rate":
            own, matches = slice(study.eligible), np.array([team.matches for team in teams])
            outcomes[None] = TeamOutcomes(
                self._slopes.measured[own], self._slopes.noise[own], matches, WithinTeamEffects({})
            )
        else:
            modes = [
                code for code, name in enumerate(league.modes) if name is not None and len(league.modes) > 1
            ]
            for mode in (None, *modes):
                played = [
                    team.sides if mode is None else team.sides[league.sides.mode[team.sides] == mode]
                    for team in teams
                ]
                values, noise = np.array([study.ratings.performance(league, sides) for sides in played]).T
                matches = np.array([len(sides) for sides in played])
                enough = (matches >= _LEAST_IN_MODE) | (mode is None)
                outcomes[mode] = TeamOutcomes(
                    np.where(enough, values, np.nan), noise, matches, within_team_effects(study, mode)
                )
        return {
            mode: item for mode, item in outcomes.items() if np.isfinite(item.values).sum() >= SMALLEST_LEAGUE
        }


def ranked(items: Iterable[tuple[float, Advice]], per_player: int) -> tuple[Advice, ...]:
    """Highest score first, with each of a player's features once and only a few to a player."""
    kept: dict[tuple[str, str, str], Advice] = {}
    counts = Counter[str]()
    for _, item in sorted(items, key=lambda scored: -scored[0]):
        key = (item.player_id, item.profile, item.feature)
        if key not in kept and counts[item.player_id] < per_player:
            kept[key] = item
            counts[item.player_id] += 1
    return tuple(kept.values())
