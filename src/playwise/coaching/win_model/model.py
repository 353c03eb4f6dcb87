"""The fitted win model: odds for line-ups, and what each option is worth to a player."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import expit
from threadpoolctl import threadpool_limits

from playwise.coaching import wording
from playwise.coaching.data.league import League, roster_hashes
from playwise.coaching.results import ModelSummary, Validation
from playwise.coaching.win_model import terms
from playwise.coaching.win_model.choices import Choice
from playwise.coaching.win_model.design import Design
from playwise.coaching.win_model.posterior import Posterior
from playwise.coaching.win_model.roles import Roles, find_roles
from playwise.coaching.win_model.season import Season
from playwise.coaching.win_model.terms import LineUps
from playwise.coaching.win_model.tuning import Tuning, tune
from playwise.coaching.win_model.validation import ForwardTest
from playwise.core.arrays import Floats, Ints
from playwise.core.notes import inform
from playwise.sources.matches.game import GameSpec

LEAST_GAIN = 0.005
"""Less is not worth a player's attention."""
Z_80 = 1.2816
"""Advice has an 80% interval, so that where it is above zero a change helps nine times in ten."""

F = TypeVar("F", bound=Callable[..., Any])
_ONE_THREAD = threadpool_limits.wrap(limits=1)


def one_thread(function: F) -> F:
    """Its products are too small for threads to pay, and one thread gives the same sums everywhere."""
    return _ONE_THREAD(function)


class WinModel:
    """Each part is worked out when it is first needed: `odds` needs no forward test."""

    def __init__(self, league: League, game: GameSpec) -> None:
        self.season = Season(league, game)
        self.design = Design(self.season)
        self.forward_test = ForwardTest(self.design)

    @cached_property
    @one_thread
    def validation(self) -> Validation:
        result = self.forward_test.of_choices()
        note = wording.validation(result, has_choices=bool(self.season.choices))
        return replace(result, note=" ".join(filter(None, (note, self.kills_note))))

    @property
    def kills_note(self) -> str | None:
        return wording.THROUGH_KILLS if any(choice.through_kills for choice in self.season.choices) else None

    def note_kills(self) -> None:
        if self.kills_note:
            inform(self.kills_note)

    @property
    def summary(self) -> ModelSummary:
        before = self.season.game.before
        return ModelSummary(
            choices={choice.name: choice.unique for choice in self.season.choices},
            settled_before=tuple(filter(None, (before.position, *before.numbers))),
            terms=tuple(map(str, self.tuning.deviations)),
        )

    @cached_property
    @one_thread
    def tuning(self) -> Tuning:
        return tune(self.design, len(self.season.won))

    @cached_property
    @one_thread
    def _fit(self) -> tuple[Posterior, Floats]:
        posterior = Posterior(self.tuning.priors(self.design), self.season)
        matrix = posterior.stack(self.design.blocks(self.season.line_ups, posterior.terms))
        return posterior, posterior.learn(matrix, self.tuning.dynamics)[0]

    @cached_property
    @one_thread
    def roles(self) -> Roles:
        return find_roles(self.season)

    @property
    def posterior(self) -> Posterior:
        return self._fit[0]

    @property
    def forecasts(self) -> Floats:
        """The log-odds of each of the season's contests, from the weights before it."""
        return self._fit[1]

    @property
    def trust(self) -> float:
        """The share of an effect that is promised: all of it, unless the test shows that less came true."""
        validation = self.validation
        is_too_much = validation.passed and validation.high is not None and validation.high < 1
        return (validation.slope or 1.0) if is_too_much else 1.0

    def line_ups(
        self,
        starts: Ints,
        contests: tuple[Ints, Ints],
        player: Ints,
        picks: Mapping[str, Ints],
        contexts: Mapping[str, Ints],
    ) -> LineUps:
        """Line-ups of matches still to come. A choice or a context that is left out is unknown."""
        season, unknown = self.season, np.full(len(player), -1)
        every_pick = {choice.name: picks.get(choice.name, unknown) for choice in season.choices}
        return LineUps(
            starts=starts,
            first=contests[0],
            second=contests[1],
            player=player,
            picks=every_pick,
            favourites={name: season.history.favourite[name][player] for name in every_pick},
            contexts={name: contexts.get(name, unknown) for name in season.labels},
            numbers=season.history.numbers_now(player, every_pick),
        )

    def log_odds(self, line_ups: LineUps) -> Floats:
        """For the first side of each contest."""
        known = self.season.roster_hashes
        hashes = roster_hashes(line_ups.player, line_ups.starts[:-1], len(self.season.league.player_ids) + 1)
        place = np.minimum(np.searchsorted(known, hashes), len(known) - 1)
        roster = np.append(np.where(known[place] == hashes, place, -1), -1)
        matrix = self.posterior.stack(self.design.expected_blocks(line_ups, self.posterior.terms))
        return self.posterior.log_odds(matrix, roster[np.column_stack([line_ups.first, line_ups.second])])

    def option_features(self, choice: Choice, players: Ints, contexts: Mapping[str, int]) -> sparse.csr_array:
        """`pick_features` with a row for each player and then each option, among average others."""
        count = len(players) * len(choice.options)
        player, picks = players.repeat(len(choice.options)), np.arange(count) % len(choice.options)
        known = {name: np.full(count, code) for name, code in contexts.items()}
        if "position" in self.season.labels:
            known.setdefault("position", self.roles.of_player[player])
        contests = np.arange(count), np.full(count, -1)
        line_ups = self.line_ups(np.arange(count + 1), contests, player, {choice.name: picks}, known)
        return self.pick_features(line_ups)

    def gains(self, differences: sparse.csr_array, z: float = Z_80) -> tuple[Floats, Floats, Floats]:
        """The win chance that each row of features adds to a usual match, give or take `z` deviations."""
        mean, margin = self.posterior.effects(differences), z * self.posterior.deviations(differences)
        gain, low, high = (self.as_gain(self.trust * own) for own in (mean, mean - margin, mean + margin))
        return gain, low, high

    def as_gain(self, log_odds: Floats) -> Floats:
        return self._evenness * (expit(log_odds) - 0.5)

    @cached_property
    def _evenness(self) -> float:
        """Log-odds move the chance less in a lopsided match. This is the mean ratio to an even one."""
        chance = expit(self.forecasts)
        return float(np.mean(4 * chance * (1 - chance)))

    def lost_to_patch(self, patches: pl.Series) -> Floats:
        """The share of the picks' effects that is lost where a patch is one that the season has not seen."""
        is_new = ~patches.cast(pl.String).is_in(self.season.patches.implode()).fill_null(True)
        return is_new.to_numpy() * self.tuning.dynamics.patch_loss

    def pick_features(self, line_ups: LineUps) -> sparse.csr_array:
        """The part of the design that depends on the picks, for the posterior's effects and deviations."""
        wanted = [term for term in self.posterior.terms if term.kind in terms.OF_THE_PICK]
        return self.posterior.stack(self.design.expected_blocks(line_ups, wanted))
