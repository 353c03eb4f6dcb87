"""What every method starts from: the teams under study, with their ratings, features and clusters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from playwise.coaching.data.league import League
from playwise.coaching.data.team_selection import player_names
from playwise.coaching.data.teams import Team
from playwise.coaching.features.adjusted_features import AdjustedFeatures, Seats
from playwise.coaching.features.clusters import Clusters, cluster
from playwise.coaching.features.feature_groups import FeatureGroup, build_feature_groups
from playwise.coaching.features.learning_slopes import learning_slopes
from playwise.coaching.features.rating import points, rate
from playwise.coaching.features.similarity import Pairs, SimilaritySpace
from playwise.coaching.options import CoachOptions
from playwise.coaching.results import AdviceKind, Counterparts, Goal, Peer, finite_or_none
from playwise.coaching.settings import CoachSettings
from playwise.core.arrays import Floats, Ints, Mask
from playwise.core.errors import PlaywiseError, suggest
from playwise.sources.matches.game import GameSpec, Profile, Role

if TYPE_CHECKING:
    from playwise.coaching.win_model.model import WinModel

ADVICE_KINDS: dict[Role, AdviceKind] = {"equipment": "loadout", "style": "style"}
"""The advice that comparing teams leads to, by a profile's role. Only the win model advises on characters."""

_LISTED_PEERS = 8


class Study:
    """A team is an index into `teams`: first the `eligible` ones, then any others that were asked about.

    A player is an index into `player_ids`. Only the eligible teams' players are `fitted` by the clusters.
    """

    def __init__(
        self,
        league: League,
        eligible: Sequence[Team],
        others: Sequence[Team],
        game: GameSpec,
        settings: CoachSettings,
        options: CoachOptions,
        *,
        adjusted: bool,
        win_model: "WinModel | None" = None,
    ) -> None:
        self._win_model = win_model
        self.league, self.game, self.settings, self.options = league, game, settings, options
        self.teams, self.eligible = [*eligible, *others], len(eligible)
        self.ratings = rate(league, settings.rating)
        self.slopes = learning_slopes(self.teams, league, self.ratings)
        codes = {
            id: int(code)
            for team in self.teams
            for id, code in zip(team.player_ids, team.players, strict=True)
        }
        self.player_ids = sorted(codes)
        position = {id: index for index, id in enumerate(self.player_ids)}
        self.line_ups = [np.array([position[id] for id in team.player_ids]) for team in self.teams]
        self.fitted: Mask = np.zeros(len(codes), dtype=bool)
        for line_up in self.line_ups[: self.eligible]:
            self.fitted[line_up] = True

        players = np.array([codes[id] for id in self.player_ids], dtype=np.int64)
        self.rows: Ints = np.flatnonzero(np.isin(league.player, players))
        by_player = self.rows[np.argsort(league.player[self.rows], kind="stable")]
        bounds = np.searchsorted(league.player[by_player], [players, players + 1])
        self.player_rows = [by_player[start:end] for start, end in bounds.T]
        latest = player_names(league, self.rows)
        self.player_names = {id: latest.get(id, id) for id in self.player_ids}

        self.groups, self.unknown_weapons = build_feature_groups(league.take(self.rows), league.tables, game)
        seats = Seats(league, self.rows, self.player_rows)
        self.values: dict[FeatureGroup, Floats] = {}
        """(players, features), over all of each player's matches."""
        self.compared: dict[FeatureGroup, Floats] = {}
        """The same as the method compares them: raw, or `adjusted` for mode and result."""
        for group in self.groups:
            per_seat = AdjustedFeatures(group, seats)
            self.values[group] = per_seat.raw(None)
            self.compared[group] = per_seat.adjusted(None) if adjusted else per_seat.raw(None)
        self.clusters = self._cluster()
        strengths = [self.ratings.strength(team.players, team.roster) for team in self.teams]
        self.strengths = np.array(strengths).reshape(-1, 2)
        """(teams, 2): mean and variance."""

    @property
    def win_model(self) -> "WinModel":
        """Loaded and built only for a method that uses it."""
        from playwise.coaching.win_model.model import WinModel

        self._win_model = self._win_model or WinModel(self.league, self.game)
        return self._win_model

    def _cluster(self) -> list[tuple[Profile, FeatureGroup, Clusters]]:
        settings, seed = self.settings.clusters, self.options.seed
        numeric = [profile.name for profile in self.game.profiles if not profile.category]
        for name in settings.count.keys() - set(numeric):
            raise PlaywiseError(
                f'coach.clusters.count: there is no numeric profile "{name}".', suggest(name, numeric)
            )
        result = []
        for done, group in enumerate(self.groups):
            if group.profile is None:
                continue
            self.options.progress("Clustering players", done, len(self.groups))
            if group.choice:
                labels, count = favourites(self.values[group]), len(group.features)
                sizes = np.bincount(labels[self.fitted & (labels >= 0)], minlength=count)
                clusters = Clusters(labels, group.features, np.empty((0, count)), tuple(sizes.tolist()), {})
            else:
                values, wanted = self.compared[group], settings.count.get(group.name)
                one_scale = group.role == "equipment" and len(set(group.units)) == 1
                clusters = cluster(
                    values, self.fitted, group.features, wanted, settings, seed, one_scale=one_scale
                )
            result.append((group.profile, group, clusters))
        return result

    def space(self, without: Role | None) -> SimilaritySpace:
        profiles = [(profile, clusters) for profile, _, clusters in self.clusters if profile.role != without]
        return SimilaritySpace(profiles, self.line_ups, len(self.player_ids), self.eligible)

    def advisable(self, role: Role) -> list[FeatureGroup]:
        return [group for group in self.groups if group.role == role]

    def seat_rows(self, team: int) -> list[Ints]:
        """Each player's rows for this team; all of their rows if the team has too few matches."""
        if team >= self.eligible:
            return [self.player_rows[player] for player in self.line_ups[team]]
        starts = self.league.sides.starts[self.teams[team].sides]
        return [starts + position for position in range(len(self.line_ups[team]))]

    def goal(self, team: int) -> Goal:
        if self.options.goal != "auto":
            return self.options.goal
        return "learning-rate" if self.teams[team].matches < self.settings.young_below else "win-rate"

    def name(self, team: int) -> str:
        own = self.teams[team]
        return own.names[0] if own.names else ", ".join(self.player_names[id] for id in own.player_ids)

    def peers(self, teams: Ints, distances: Floats) -> tuple[Peer, ...]:
        """The first few of `teams` as result values."""
        peers = []
        for index in teams[:_LISTED_PEERS]:
            team, rating = self.teams[index], points(float(self.strengths[index, 0]))
            rates = finite_or_none(team.win_rate), finite_or_none(team.learning_rate)
            peers.append(
                Peer(team.id, self.name(index), float(distances[index]), team.matches, *rates, rating)
            )
        return tuple(peers)

    def counterparts(self, kind: AdviceKind | None, team: int, other: int, pairs: Pairs) -> Counterparts:
        ours, theirs = self.teams[team].player_ids, self.teams[other].player_ids
        named = tuple((ours[left], theirs[right]) for left, right in pairs)
        return Counterparts(kind, self.teams[other].id, self.name(other), named)


def favourites(shares: Floats) -> Ints:
    """The column of each row's largest share, or -1 if it has none. A tie goes to the first."""
    filled = np.nan_to_num(shares)
    return np.where(filled.any(axis=1), filled.argmax(axis=1), -1)
