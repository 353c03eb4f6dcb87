"""A Gaussian belief about the win model's weights, learned match by match and faded as time passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from playwise.coaching.win_model.kernels import filter_matches
from playwise.coaching.win_model.season import Season
from playwise.coaching.win_model.terms import SKILL, Term
from playwise.core.arrays import Floats, Ints, Mask

MOST_SHARED = 400
"""Columns with a full covariance. A match costs their square."""
PERIODS = 32
"""Weights fade, and skills drift, this many times in a pass."""


@dataclass(frozen=True, slots=True)
class Prior:
    width: int
    deviation: float
    fades: bool = False
    always_shared: bool = False
    shares: Floats | None = None
    """Of a choice's options. Their effects are shared while there is room, and relative to the mean pick."""

    def covariance(self) -> Floats:
        centring = np.eye(self.width) - (0 if self.shares is None else self.shares)
        return self.deviation**2 * centring @ centring.T


@dataclass(frozen=True, slots=True)
class Dynamics:
    drift: float = 0.0
    """The standard deviation of a side's change in skill over the season."""
    half_lives: float = 0.0
    """How many times the effects of choices halve over the season."""
    patch_loss: float = 0.0
    """The share of those effects that a new patch wipes out."""


class Posterior:
    """Columns are in the order that `kernels.filter_matches` takes: shared, skills, and the rest."""

    def __init__(self, priors: Mapping[Term, Prior], season: Season, most_shared: int = MOST_SHARED) -> None:
        self._season = season
        self.shared_terms = [term for term, prior in priors.items() if prior.always_shared]
        for term, prior in priors.items():
            used = sum(priors[other].width for other in self.shared_terms)
            if prior.shares is not None and used + prior.width <= most_shared:
                self.shared_terms.append(term)
        self.terms = list(dict.fromkeys([*self.shared_terms, SKILL, *priors]))
        ordered = [priors[term] for term in self.terms]
        widths = [prior.width for prior in ordered]
        bounds = pairwise(np.cumsum([0, *widths]).tolist())
        self.columns = {term: slice(*own) for term, own in zip(self.terms, bounds, strict=True)}
        self._skills = self.columns[SKILL]
        self._shared, self._rest = slice(self._skills.start), slice(self._skills.stop, None)
        self._fades = np.repeat([prior.fades for prior in ordered], widths)
        self._prior = np.repeat([prior.deviation**2 for prior in ordered], widths)
        shared_priors = (priors[term].covariance() for term in self.shared_terms)
        self._prior_covariance = block_diag(np.empty((0, 0)), *shared_priors)

        self._mean, self._variance = np.zeros(len(self._prior)), self._prior.copy()
        self._covariance = self._prior_covariance.copy()
        self._sensitivity = np.zeros((priors[SKILL].width, len(self._covariance)))
        self._roster_variance = np.full(len(season.roster_hashes), np.inf)

    def stack(self, blocks: Mapping[Term, sparse.csr_array]) -> sparse.csr_array:
        """The blocks side by side, with zeros for the terms that are left out."""
        height = next(iter(blocks.values())).shape[0]
        parts = [
            blocks[term] if term in blocks else sparse.csr_array((height, own.stop - own.start))
            for term, own in self.columns.items()
        ]
        return sparse.hstack(parts, format="csr")

    def learn(
        self,
        matrix: sparse.csr_array,
        dynamics: Dynamics,
        *,
        offset: int = 0,
        probes: Sequence[Callable[[slice], Floats]] = (),
    ) -> tuple[Floats, Floats]:
        """Pass over the season's contests from `offset`, of which `matrix` has a row each.

        Returns their log-odds before each was learned from, and as (probes, contests) what each of
        the `probes` gives for a period's contests when it is called before them.
        """
        season, count = self._season, matrix.shape[0]
        patches = {start - offset for start in season.patch_starts.tolist() if 0 < start - offset < count}
        edges = sorted({*np.linspace(0, count, PERIODS + 1).astype(int).tolist(), *patches})
        log_odds, probed = np.zeros(count), np.zeros((len(probes), count))
        clock = np.append(season.clock, 1.0)
        for start, end in pairwise(edges):
            if start in patches:
                self._fade(1 - dynamics.patch_loss)
            for probe, effects in zip(probes, probed, strict=True):
                effects[start:end] = probe(slice(start, end))
            own = slice(offset + start, offset + end)
            log_odds[start:end] = self._filter(matrix, start, end, season.rosters[own], season.won[own])
            elapsed = clock[own.stop] - clock[own.start]
            self._fade(0.5 ** (dynamics.half_lives * elapsed))
            self._drift(dynamics.drift**2 * elapsed)
        return log_odds, probed

    def log_odds(self, matrix: sparse.csr_array, rosters: Ints) -> Floats:
        """For contests still to come, allowing for all that is uncertain."""
        return self._filter(matrix, 0, matrix.shape[0], rosters, None)

    def effects(self, matrix: sparse.csr_array) -> Floats:
        """The mean of each row's log-odds."""
        return matrix @ self._mean + self._through_skills(matrix) @ self._mean[self._shared]

    def deviations(self, matrix: sparse.csr_array) -> Floats:
        """The standard deviation of each row's log-odds."""
        shared = matrix[:, self._shared] + self._through_skills(matrix)
        variance = ((shared @ self._covariance) * shared).sum(axis=1)
        own = slice(self._skills.start, None)
        return np.sqrt(np.maximum(variance, 0) + matrix[:, own].power(2) @ self._variance[own])

    def weights(self, term: Term) -> Floats:
        """The means of a term other than skill."""
        return self._mean[self.columns[term]]

    def _through_skills(self, matrix: sparse.csr_array) -> Floats:
        return matrix[:, self._skills] @ self._sensitivity

    def _filter(
        self, matrix: sparse.csr_array, start: int, end: int, rosters: Ints, won: Mask | None
    ) -> Floats:
        # Scipy picks its index type by size, and each type would be compiled anew.
        first, last = matrix.indptr[[start, end]]
        return filter_matches(
            matrix.indptr[start : end + 1].astype(np.int64) - first,
            matrix.indices[first:last].astype(np.int32, copy=False),
            matrix.data[first:last],
            np.ascontiguousarray(rosters),
            np.zeros(end - start, dtype=bool) if won is None else won,
            *(self._mean, self._variance, self._covariance, self._sensitivity, self._roster_variance),
            won is not None,
        )

    def _fade(self, kept: float) -> None:
        """One step of an Ornstein-Uhlenbeck process: the fading weights move back toward their prior."""
        if kept == 1:
            return
        factor = np.where(self._fades[self._rest], kept, 1.0)
        self._mean[self._rest] *= factor
        self._variance[self._rest] += (1 - factor**2) * (self._prior - self._variance)[self._rest]
        if not self._fades[self._shared].any():
            return
        factor = np.where(self._fades[self._shared], kept, 1.0)
        earlier = np.diag(self._covariance).copy()
        self._covariance += (1 - np.outer(factor, factor)) * (self._prior_covariance - self._covariance)
        # Skills stay as they are, and depend less on weights that have moved on.
        self._mean[self._skills] += self._sensitivity @ self._mean[self._shared]
        self._mean[self._shared] *= factor
        self._sensitivity *= factor * earlier / np.maximum(np.diag(self._covariance), 1e-300)
        self._mean[self._skills] -= self._sensitivity @ self._mean[self._shared]

    def _drift(self, variance: float) -> None:
        if variance:
            skills = self._variance[self._skills]
            skills[skills != self._prior[self._skills]] += variance / self._season.team_size
            self._roster_variance += variance
