"""The evidence method's last step: from the league's effects to changes for one team's players."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from playwise.coaching.features.adjusted_features import AdjustedFeatures
from playwise.coaching.features.feature_groups import FeatureGroup
from playwise.coaching.methods.base import Scored
from playwise.coaching.methods.league_findings import LeagueEffects
from playwise.coaching.results import Advice
from playwise.coaching.study import ADVICE_KINDS, Study, favourites
from playwise.core.arrays import Floats, Ints, Mask
from playwise.stats.descriptive import mean_and_std


@dataclass(frozen=True, slots=True)
class MatchUp:
    """A team's seats, the better teams that it is compared with, and their seats mapped to its own."""

    seats: Ints
    peers: Ints
    counterparts: Ints
    """(seats, peers)"""


class ChangeFinder:
    """Finds the changes in one feature group that the league's effects support."""

    def __init__(
        self, study: Study, effects: LeagueEffects, group: FeatureGroup, per_seat: AdjustedFeatures
    ) -> None:
        self._study, self._effects, self.group = study, effects, group
        self.mode, self._settings = effects.mode, study.settings.evidence
        self._raw, self._adjusted = per_seat.raw(effects.mode), per_seat.adjusted(effects.mode)
        if effects.mode is None and not group.choice:
            # As on the player's card, which is over all of their matches.
            self._raw = study.values[group][np.concatenate(study.line_ups)]
        self._favourites, self._deviations = favourites(self._raw), mean_and_std(self._adjusted)[1]
        self._terms = {index: term for term, (own, index) in enumerate(effects.features) if own is group}
        self._seat_ids = [id for team in study.teams for id in team.player_ids]

    def for_team(self, match_up: MatchUp) -> list[Scored]:
        """Each change with the difference in the goal that goes with it, which ranks it and is no promise."""
        return self._switches(match_up) if self.group.choice else list(self._adjustments(match_up))

    def _adjustments(self, match_up: MatchUp) -> Iterator[Scored]:
        """Move toward the counterparts who do clearly more of a good thing, or less of a bad one."""
        for index, term in self._terms.items():
            direction = np.sign(self._effects.estimate.coefficients[term])
            raw, adjusted = self._raw[:, index], self._adjusted[:, index]
            ahead = direction * (adjusted[match_up.counterparts] - adjusted[match_up.seats, None])
            backing = ahead >= max(self._settings.min_change * self._deviations[index], 1e-12)
            # A player who is already past the typical counterpart has nothing to learn from them.
            behind = np.nansum(ahead, axis=1) > 0
            enough = backing.sum(axis=1) >= self._settings.min_teams
            for position in np.flatnonzero(behind & enough).tolist():
                current = float(raw[match_up.seats[position]])
                target = current + direction * np.median(ahead[position, backing[position]])
                target = float(np.clip(target, np.nanmin(raw), np.nanmax(raw)))
                change = np.zeros(len(self.group.features))
                change[index] = target - current
                if item := self._item(match_up, position, backing[position], change, index, current, target):
                    yield item

    def _switches(self, match_up: MatchUp) -> list[Scored]:
        """Take up a weapon that several counterparts favour."""
        ours, theirs = self._favourites[match_up.seats], self._favourites[match_up.counterparts]
        switches = []
        for target in np.unique(theirs[theirs >= 0]).tolist():
            backing = theirs == target
            enough = backing.sum(axis=1) >= self._settings.min_teams
            for position in np.flatnonzero(enough & (ours >= 0) & (ours != target)).tolist():
                if target in self._terms or ours[position] in self._terms:
                    shares = self._raw[match_up.counterparts[position, backing[position]]].mean(axis=0)
                    change = shares - self._raw[match_up.seats[position]]
                    names = self.group.features[ours[position]], self.group.features[target]
                    if item := self._item(match_up, position, backing[position], change, None, *names):
                        switches.append((item, position, target))
        # Roles matter: no more players take a weapon than carry it in several of the better teams.
        chosen, after = {}, ours.copy()
        for item, position, target in sorted(switches, key=lambda switch: -switch[0][0]):
            room = np.sort((theirs == target).sum(axis=0))[-self._settings.min_teams]
            if position not in chosen and (after == target).sum() < room:
                chosen[position], after[position] = item, target
        return list(chosen.values())

    def _item(
        self,
        match_up: MatchUp,
        position: int,
        backing: Mask,
        change: Floats,
        index: int | None,
        current: str | float,
        target: str | float,
    ) -> Scored | None:
        """The advice, if the league's interval for this very change lies above zero."""
        in_team = np.zeros(len(self._effects.features))
        in_team[list(self._terms.values())] = change[list(self._terms)] / len(match_up.seats)
        association, low, _ = self._effects.estimate.interval(in_team, self._effects.level)
        if not low > 0:
            return None
        study, group = self._study, self.group
        played = np.concatenate([study.teams[peer].sides for peer in match_up.peers[backing]])
        if self.mode is not None:
            played = played[study.league.sides.mode[played] == self.mode]
        counterparts = [self._seat_ids[seat] for seat in match_up.counterparts[position, backing]]
        return association, Advice(
            player_id=self._seat_ids[match_up.seats[position]],
            kind=ADVICE_KINDS[group.role],
            feature=group.name if index is None else group.features[index],
            current=current,
            target=target,
            unit=None if index is None else group.units[index],
            from_players=tuple(dict.fromkeys(counterparts)),
            mode=None if self.mode is None else study.league.modes[self.mode],
            teams=int(backing.sum()),
            matches=len(played),
            profile=group.name,
            basis="league",
            from_teams=tuple(dict.fromkeys(map(study.name, match_up.peers[backing]))),
        )
