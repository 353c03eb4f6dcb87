"""Does what the model promises come true? A test forward in time, on the later half of the season."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from playwise.coaching.results import Validation
from playwise.coaching.win_model import terms
from playwise.coaching.win_model.design import Blocks, Design
from playwise.coaching.win_model.posterior import Posterior
from playwise.coaching.win_model.season import Season
from playwise.coaching.win_model.terms import Term
from playwise.coaching.win_model.tuning import Tuning, tune
from playwise.core.arrays import Floats, Mask
from playwise.stats.descriptive import Z_95

_LEAST_CONTESTS = 100
_LEAST_DEPARTURES = 20
_USUAL_EFFECT = 0.1
"""The spread of options' log-odds for which the matches needed are worked out: 2.5 points of win chance."""
_Z_FOR_HABITS = 2.576
"""A 99% interval, since a habit is only tested after it stood out in the very same matches."""
_Z_FOR_POWER = 2.8
"""Four in five tests pass where the slope is expected this many standard errors above zero."""


@dataclass(frozen=True, slots=True)
class Slope:
    value: float
    low: float
    high: float

    @property
    def passed(self) -> bool:
        return self.low > 0


class ForwardTest:
    """Terms and priors are chosen on the earlier half. Weights are those from before each block."""

    def __init__(self, design: Design) -> None:
        self._design, self._season = design, design.season
        self._later = slice(len(self._season.won) // 2, None)
        self._tuning: Tuning | None = None
        self._log_odds: Floats = np.empty(0)

    def of_choices(self) -> Validation:
        """The slope of the result on the log-odds promised for leaving the favourites."""
        season, slope = self._season, None
        if season.choices and len(season.won) >= _LEAST_CONTESTS:
            slope = self._choice_slope()
        passed = slope is not None and slope.passed
        needed = None if passed or not season.choices else matches_needed(season)
        return Validation(
            slope=slope.value if slope else None,
            low=slope.low if slope else None,
            high=slope.high if slope else None,
            passed=passed,
            matches=len(season.won[self._later]),
            more_matches=needed and needed[0],
            detectable=needed and needed[1],
        )

    def of_habit(self, name: str, values: Floats) -> tuple[float, float] | None:
        """The log-odds per unit of a player's earlier mean of `values`, and its standard deviation.

        None unless what earlier blocks promised for the habit came true, beyond the model without it.
        """
        design, season, term = self._design, self._season, Term(terms.HABIT, name)
        if len(season.won) < _LEAST_CONTESTS:
            return None
        if not len(self._log_odds):
            self._choice_slope()
        habit = season.history.earlier_mean(values)
        design = design.with_numbers(term, habit)
        tuning = self._earlier_tuning()
        posterior = Posterior(tuning.priors(design) | {term: design.prior(term, 0.2)}, season)
        blocks = design.blocks(
            replace(season.line_ups, numbers=season.line_ups.numbers | {term: habit}), posterior.terms
        )
        probe = _effects_of(posterior, {term: blocks[term]})
        _, (promised,) = posterior.learn(posterior.stack(blocks), tuning.dynamics, probes=[probe])
        slope = logistic_slope(season.won[self._later], promised[self._later], self._log_odds[self._later])
        if slope is None or slope.value <= (slope.value - slope.low) / Z_95 * _Z_FOR_HABITS:
            return None
        one_unit = posterior.stack({term: design.one_unit(term)})
        return float(posterior.effects(one_unit)[0]), float(posterior.deviations(one_unit)[0])

    def _earlier_tuning(self) -> Tuning:
        self._tuning = self._tuning or tune(self._design, self._later.start)
        return self._tuning

    def _choice_slope(self) -> Slope | None:
        design, season, tuning = self._design, self._season, self._earlier_tuning()
        posterior = Posterior(tuning.priors(design), season)
        played = design.blocks(season.line_ups, posterior.terms)
        of_picks = [term for term in posterior.terms if term.kind in terms.OF_THE_PICK]
        if not of_picks:
            self._log_odds, _ = posterior.learn(posterior.stack(played), tuning.dynamics)
            return None
        favourites = {
            name: np.where(picks >= 0, season.line_ups.favourites[name], -1)
            for name, picks in season.line_ups.picks.items()
        }
        on_favourites = replace(
            season.line_ups, picks=favourites, numbers=season.history.numbers_on_favourites()
        )
        probes = [
            _effects_of(posterior, {term: played[term] for term in of_picks}),
            _effects_of(posterior, design.blocks(on_favourites, of_picks)),
            _effects_of_pools(posterior, season, played[terms.SKILL]),
        ]
        self._log_odds, probed = posterior.learn(posterior.stack(played), tuning.dynamics, probes=probes)
        as_played, as_usual, of_pools = probed[:, self._later]
        without_picks = self._log_odds[self._later] - as_played
        return logistic_slope(
            season.won[self._later], as_played - as_usual, without_picks, as_usual, of_pools
        )


def _effects_of(posterior: Posterior, blocks: Blocks) -> Callable[[slice], Floats]:
    return lambda contests: np.sum(
        [own[contests] @ posterior.weights(term) for term, own in blocks.items()], axis=0
    )


def _effects_of_pools(
    posterior: Posterior, season: Season, players: sparse.csr_array
) -> Callable[[slice], Floats]:
    """What the contests' `players` would get from their average pick of the whole season.

    A pick also tells what kind of player made it. Without this control, that alone passes the test too often.
    """
    shares = {
        Term(terms.CHOICE, choice.name): season.history.season_shares(choice) for choice in season.choices
    }

    def effects(contests: slice) -> Floats:
        by_player = np.sum([own @ posterior.weights(term) for term, own in shares.items()], axis=0)
        return players[contests, : len(by_player)] @ by_player

    return effects


def logistic_slope(won: Mask, promised: Floats, *given: Floats) -> Slope | None:
    """A logistic regression's coefficient of `promised`, by Newton's method, with a 95% Wald interval."""
    if np.count_nonzero(abs(promised) > 1e-9) < _LEAST_DEPARTURES:
        return None
    design = np.column_stack([promised, np.ones(len(won)), *given])
    if np.linalg.matrix_rank(design) == np.linalg.matrix_rank(design[:, 1:]):
        return None
    weights = np.zeros(design.shape[1])
    for _ in range(25):
        chance = expit(design @ weights)
        covariance = np.linalg.pinv(design.T @ (design * (chance * (1 - chance))[:, None]))
        step = covariance @ design.T @ (won - chance)
        weights += step
        if abs(step).max() < 1e-8 * (1 + abs(weights).max()):
            margin = Z_95 * math.sqrt(covariance[0, 0])
            return Slope(float(weights[0]), float(weights[0] - margin), float(weights[0] + margin))
    return None  # The results can be told apart perfectly, which only a few or made-up matches allow.


def matches_needed(season: Season) -> tuple[int, float]:
    """How many more matches would let the test pass, and the spread in win chance that this assumes.

    The spread is the usual one, halved for as long as the matches at hand would already have shown it.
    """
    played, spread = len(season.won), _USUAL_EFFECT
    rows = 2 * season.team_size
    favourites = season.line_ups.favourites
    # For each choice: the players of a match who leave their favourite, and the rows that an option has.
    departures = np.array([np.mean(each.picks != favourites[each.name]) for each in season.choices]) * rows
    departures = np.maximum(departures, 0.5)
    uses = np.array([rows / len(each.options) for each in season.choices])
    candidates = np.geomspace(_LEAST_CONTESTS, 1e10, 800)[:, None]
    while True:
        learned = candidates * 0.75 * uses * spread**2 / 4
        promised_variance = (departures * 2 * spread**2 * learned / (1 + learned)).sum(axis=1)
        z_squared = candidates[:, 0] / 2 * promised_variance / 4
        enough = float(candidates[np.argmax(z_squared >= _Z_FOR_POWER**2), 0])
        if enough > 1.1 * played:
            return int(float(f"{enough - played:.2g}")), spread / 4
        spread /= 2
