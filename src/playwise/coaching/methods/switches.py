"""Switches of hero, class or weapon that the win model promises, and the rules that every switch obeys."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from playwise.coaching.methods.base import Scored
from playwise.coaching.results import Advice
from playwise.coaching.study import Study
from playwise.coaching.win_model import terms
from playwise.coaching.win_model.choices import Choice
from playwise.coaching.win_model.history import KEEP
from playwise.coaching.win_model.model import LEAST_GAIN, WinModel, one_thread
from playwise.coaching.win_model.terms import Term
from playwise.core.arrays import Floats, Ints, Mask
from playwise.stats.descriptive import Z_95

_RECENT_MATCHES = 30
"""A choice that is unknown in all of a player's latest matches is not advised on."""
_MOST_PLACES = 3
_OPTIONS_AT_ONCE = 10_000
_USUAL_LINE_UP = 0.02
"""As many teammates may take an option as do in this share of the sides that have it."""


@dataclass(frozen=True, slots=True)
class _Place:
    """Everywhere, or one mode or map, with its share of the team's matches."""

    contexts: dict[str, int]
    share: float


class SwitchFinder:
    def __init__(self, study: Study) -> None:
        self._study, self._model = study, study.win_model
        self._season = season = self._model.season
        self._choices = {choice.name: choice for choice in season.choices}
        self._room = {choice.name: _room(choice, season.side) for choice in season.choices}
        self._codes = np.empty(len(study.player_ids), dtype=np.int64)
        for team, line_up in zip(study.teams, study.line_ups, strict=True):
            self._codes[line_up] = team.players
        self._batches: dict[object, Floats] = {}
        self._regulars: dict[str, Mask] = {}
        self._is_current: dict[str, Mask] = {}
        is_recent = season.history.weights >= KEEP**_RECENT_MATCHES
        for choice in season.choices:
            shares = season.history.recent_shares(choice, self._codes)
            is_regular = shares >= min(0.25, 4 / len(choice.options))
            self._regulars[choice.name] = is_regular & season.history.pool(choice, self._codes)
            seen = season.line_ups.player[is_recent & (choice.picks >= 0)]
            self._is_current[choice.name] = np.isin(self._codes, seen)

    def promised(self, team: int, peers: Ints) -> list[Scored]:
        """Every switch whose interval is above zero, scored by its gain times how often it applies."""
        if not self._model.validation.passed:
            return []
        return [
            scored
            for choice in self._season.choices
            for place in self._places(team, choice)
            for scored in self._switches(team, peers, choice, place)
        ]

    def allowed(self, team: int, items: list[Scored]) -> list[Scored]:
        """The best switches that can all be made: one to a player and choice, within the game's rules.

        They come from the player's own pool, but for one in the team that is marked as worth learning.
        Items that are no switch pass through.
        """
        own, history, roles = self._study.teams[team], self._season.history, self._model.roles
        kept = [scored for scored in items if not self._is_switch(scored[1])]
        candidates, taken = [], Counter[tuple[str, int]]()
        for choice in self._season.choices:
            pool = history.pool(choice, own.players)
            fits = roles.fitting(choice, roles.of_player[own.players])
            taken.update((choice.name, pick) for pick in history.favourite[choice.name][own.players].tolist())
            for score, item in items:
                if self._is_switch(item) and item.profile == choice.name:
                    cell = own.player_ids.index(item.player_id), choice.options.index(str(item.target))
                    if fits[cell]:
                        candidates.append((not pool[cell], item.gain is None, -score, cell, item))
        served, has_learner = set(), False
        for is_new, _, loss, (seat, target), item in sorted(candidates, key=lambda entry: entry[:3]):
            is_favourite = history.favourite[item.profile][own.players[seat]] == target
            has_room = taken[item.profile, target] - is_favourite < self._room[item.profile][target]
            if has_room and (seat, item.profile) not in served and not (is_new and has_learner):
                served.add((seat, item.profile))
                taken[item.profile, target] += not is_favourite
                has_learner |= is_new
                kept.append((-loss, replace(item, learn=is_new)))
        return kept

    def _is_switch(self, item: Advice) -> bool:
        return item.profile in self._choices and item.target in self._choices[item.profile].options

    def _places(self, team: int, choice: Choice) -> Iterator[_Place]:
        """Everywhere, and the team's main modes and maps where the model has effects by those."""
        yield _Place({}, 1.0)
        rows = np.concatenate(self._study.seat_rows(team)) - self._season.first_row
        for kind, context in terms.IN_CONTEXT.items():
            if context != "position" and Term(kind, choice.name) in self._model.posterior.terms:
                codes = self._season.line_ups.contexts[context][rows[rows >= 0]]
                for code, count in Counter(codes[codes >= 0].tolist()).most_common(_MOST_PLACES):
                    yield _Place({context: code}, count / len(codes))

    def _switches(self, team: int, peers: Ints, choice: Choice, place: _Place) -> Iterator[Scored]:
        study, own = self._study, self._study.teams[team]
        gains = np.array([self._gains(choice, place, player) for player in study.line_ups[team]])
        is_open = np.isfinite(gains[:, 0]) & self._is_current[choice.name][study.line_ups[team], None]
        if not is_open.any():
            return
        # Where there are better teams to learn from, one of them must play it.
        backing = np.zeros((len(peers), len(choice.options)), dtype=bool)
        for index, peer in enumerate(peers):
            backing[index] = self._regulars[choice.name][study.line_ups[peer]].any(axis=0)
        if len(peers) >= study.settings.evidence.min_teams:
            is_open &= backing.any(axis=0)
        names = {name: self._season.labels[name][code] for name, code in place.contexts.items()}
        current = self._season.history.favourite[choice.name][own.players]
        for option in np.flatnonzero(is_open.any(axis=0)).tolist():
            backed = self._backed(choice, option, peers[backing[:, option]])
            for seat in np.flatnonzero(is_open[:, option]).tolist():
                gain, low, high = gains[seat, :, option].tolist()
                item = replace(
                    backed,
                    player_id=own.player_ids[seat],
                    current=choice.options[current[seat]],
                    mode=names.get("mode"),
                    map=names.get("map"),
                    gain=gain,
                    low=low,
                    high=high,
                )
                yield gain * place.share, item

    def _gains(self, choice: Choice, place: _Place, player: int) -> Floats:
        """One player's `credible_gains`, which are worked out for a batch of players at a time."""
        size = max(_OPTIONS_AT_ONCE // len(choice.options), 1)
        batch, position = divmod(player, size)
        key = choice.name, tuple(place.contexts.items()), batch
        if key not in self._batches:
            players = self._codes[batch * size : (batch + 1) * size]
            self._batches[key] = credible_gains(self._model, choice, players, place.contexts)
        return self._batches[key][position]

    def _backed(self, choice: Choice, option: int, peers: Ints) -> Advice:
        """A switch to `option` for nobody yet, with the better teams that play it."""
        study = self._study
        players = [
            study.player_ids[player]
            for peer in peers
            for player in study.line_ups[peer]
            if self._regulars[choice.name][player, option]
        ]
        return Advice(
            player_id="",
            kind="choice" if choice.role == "character" else "loadout",
            feature=choice.name,
            current=None,
            target=choice.options[option],
            unit=None,
            from_players=tuple(dict.fromkeys(players)),
            teams=len(peers),
            matches=sum(study.teams[peer].matches for peer in peers),
            profile=choice.name,
            basis="model",
            from_teams=tuple(dict.fromkeys(map(study.name, peers))),
        )


@one_thread
def credible_gains(model: WinModel, choice: Choice, players: Ints, contexts: dict[str, int]) -> Floats:
    """(players, 3, options): the gain, low and high of a switch that is worth advising, and else NaN.

    A switch is from the player's favourite, since leaving that is what the forward test checks.
    """
    options, current = len(choice.options), model.season.history.favourite[choice.name][players]
    features = model.option_features(choice, players, contexts)
    worth = model.posterior.effects(features).reshape(-1, options)
    is_better = (worth > worth[np.arange(len(players)), current, None]) & (current >= 0)[:, None]
    player, target = np.nonzero(is_better & model.roles.fitting(choice, model.roles.of_player[players]))
    targets = features[player * options + target]
    change = targets - features[player * options + current[player]]
    gain, low, high = model.gains(change)
    # Among many equal options some pair differs by luck. So a switch must be sure, or its target good.
    average = sparse.kron(sparse.eye_array(len(players)), choice.shares[None], format="csr") @ features
    is_credible = (model.gains(change, Z_95)[1] > 0) | (model.gains(targets - average[player])[1] > 0)
    kept = is_credible & (low > 0) & (gain >= LEAST_GAIN)
    gains = np.full((len(players), 3, options), np.nan)
    gains[player[kept], :, target[kept]] = np.column_stack([gain, low, high])[kept]
    return gains


def _room(choice: Choice, side: Ints) -> Ints:
    """How many players of one team may have each option."""
    if choice.unique != "no":
        return np.ones(len(choice.options), dtype=np.int64)
    known = choice.picks >= 0
    per_side = sparse.csr_array((np.ones(known.sum(), dtype=np.int64), (side[known], choice.picks[known])))
    sides_by_count = sparse.csr_array((np.ones(per_side.nnz), (per_side.indices, per_side.data))).toarray()
    at_least = sides_by_count[:, ::-1].cumsum(axis=1)[:, ::-1][:, 1:]
    return (at_least >= _USUAL_LINE_UP * at_least[:, :1]).sum(axis=1)
