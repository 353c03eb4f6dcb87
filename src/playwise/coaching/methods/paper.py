"""The method of Joshi et al. (2019): find the best of the similar teams and copy it (steps 5 to 9)."""

import math
from collections.abc import Iterator

import numpy as np

from playwise.coaching.data.league import League
from playwise.coaching.features.feature_groups import FeatureGroup
from playwise.coaching.features.similarity import pool
from playwise.coaching.methods.base import NOTHING_TO_ADVISE_ON, Method
from playwise.coaching.results import Advice, AdviceStatus, Counterparts, Goal, Peer, TeamAdvice
from playwise.coaching.settings import CoachSettings, SignSettings
from playwise.coaching.study import ADVICE_KINDS, Study, favourites
from playwise.core.errors import PlaywiseError
from playwise.sources.matches.game import Role
from playwise.stats.descriptive import mean_and_std

_TIE = 1e-12


def sign(difference: float, deviation: float, limits: SignSettings) -> str | None:
    """The paper's mark for a difference: P or N, doubled if it is large, and None if it is negligible."""
    if not deviation or not difference or abs(difference) < limits.single * deviation:
        return None
    letter = "P" if difference > 0 else "N"
    return letter if abs(difference) < limits.double * deviation else letter + letter


class PaperMethod(Method):
    caveat = "The paper's method copies one team, whose lead may be luck."
    advises_in_tables = True

    @staticmethod
    def check_league(league: League, settings: CoachSettings) -> None:
        """A pool needs its least number of teams besides the one that is advised."""
        matches, needed = league.roster_matches, settings.pool.size + 1
        if (eligible := int((matches >= settings.min_matches).sum())) >= needed:
            return
        lower = np.unique(matches[(matches > 0) & (matches < settings.min_matches)])[::-1][:10]
        counts = [f"{int((matches >= least).sum()):,} with {least} or more" for least in lower]
        raise PlaywiseError(
            f"The paper's method needs {needed} teams with {settings.min_matches} or more matches, and there "
            f"{'is' if eligible == 1 else 'are'} {eligible}. Teams at lower thresholds: "
            f"{', '.join(counts) or 'no more'}.",
            "Lower the threshold with --set coach.min_matches=N or the pool with --set coach.pool.size=N, "
            "add matches, or use --method evidence, which also works from a team's own matches.",
        )

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        equipment = study.advisable("equipment")
        advised: dict[Role, list[FeatureGroup]] = {
            # Shares of weapon classes stand in only where the data names no weapons.
            "equipment": [group for group in equipment if group.choice] or equipment,
            "style": study.advisable("style"),
        }
        self._groups = {role: groups for role, groups in advised.items() if groups}
        self._spaces = {role: study.space("style" if role == "style" else None) for role in self._groups}
        self._deviations = {
            group: mean_and_std(study.values[group][study.fitted])[1] for group in study.groups
        }
        self._favourites = {group: favourites(study.values[group]) for group in study.groups}
        self._scores = {
            "win-rate": np.array([team.win_rate for team in study.teams]),
            "learning-rate": np.array([team.learning_rate for team in study.teams]),
        }

    def advise(self, team: int) -> TeamAdvice:
        study, goal = self._study, self._goal(team)
        if team >= study.eligible:
            note = (
                f"The paper's method needs {study.settings.min_matches} matches together, and this line-up "
                f"has {study.teams[team].matches}. The evidence method can advise it."
            )
            return TeamAdvice(goal=goal, status="too_few_matches", note=note)
        scores, goal_name = np.nan_to_num(self._scores[goal], nan=-np.inf), goal.replace("-", " ")
        advice: list[Advice] = []
        counterparts: list[Counterparts] = []
        similar: dict[str, Peer] = {}
        notes = []
        for role, space in self._spaces.items():
            distances = space.distances(team)
            near, kind = pool(distances, study.settings.pool), ADVICE_KINDS[role]
            best_first = near[np.argsort(-scores[near], kind="stable")]
            similar = {peer.id: peer for peer in study.peers(best_first, distances)} | similar
            if not len(near) or scores[best_first[0]] <= scores[team] + _TIE:
                notes.append(f"None of the {len(near)} teams in the {kind} pool has a higher {goal_name}.")
                continue
            best = int(best_first[0])
            pairs = space.pairs(team, best_first[:1], study.settings.first_pairs)[0]
            counterparts.append(study.counterparts(kind, team, best, pairs))
            advice += [item for pair in pairs for item in self._copy(role, team, best, *pair)]
            notes.append(
                f"The {kind} advice copies {study.name(best)}, the best of {len(near)} similar teams "
                f"by {goal_name}."
            )
        status: AdviceStatus = "advised"
        if not advice:
            status = "no_better_team" if similar else "no_peers"
            if counterparts or not self._groups:
                status, notes = "nothing_to_advise_on", [NOTHING_TO_ADVISE_ON]
        return TeamAdvice(
            goal=goal,
            status=status,
            note=" ".join(notes),
            advice=tuple(advice),
            similar=tuple(sorted(similar.values(), key=lambda peer: (peer.distance, peer.id))),
            counterparts=tuple(counterparts),
        )

    def _goal(self, team: int) -> Goal:
        if self._study.options.goal == "auto" and np.isnan(self._scores["learning-rate"][team]):
            return "win-rate"
        return self._study.goal(team)

    def _copy(self, role: Role, team: int, best: int, position: int, opposite: int) -> Iterator[Advice]:
        study = self._study
        ours, theirs = study.line_ups[team][position], study.line_ups[best][opposite]
        for group in self._groups[role]:
            rows: list[tuple[str, str | float | None, str | float, str | None, str | None]] = []
            if group.choice:
                current, target = self._favourites[group][[ours, theirs]]
                if target >= 0:
                    name = group.features[current] if current >= 0 else None
                    rows.append((group.name, name, group.features[target], None, None))
            else:
                for index, (current, target) in enumerate(study.values[group][[ours, theirs]].T.tolist()):
                    if math.isfinite(target - current):
                        mark = sign(target - current, self._deviations[group][index], study.settings.signs)
                        rows.append((group.features[index], current, target, group.units[index], mark))
            for feature, now, then, unit, mark in rows:
                yield Advice(
                    player_id=study.player_ids[ours],
                    kind=ADVICE_KINDS[role],
                    feature=feature,
                    current=now,
                    target=then,
                    unit=unit,
                    sign=mark,
                    from_players=(study.player_ids[theirs],),
                    teams=1,
                    matches=study.teams[best].matches,
                    profile=group.name,
                    basis="best team",
                )
