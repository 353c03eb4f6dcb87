"""Choosing the win model's terms and priors by how well each match is predicted from the earlier ones."""

from dataclasses import dataclass, fields

import numpy as np
from scipy import sparse

from playwise.coaching.win_model import terms
from playwise.coaching.win_model.design import Design
from playwise.coaching.win_model.posterior import Dynamics, Posterior, Prior
from playwise.coaching.win_model.terms import Term

_MOST_ROWS = 200_000
_MOST_SHARED = 24
_TO_ENTER = 2.0
"""The log-likelihood by which an optional term must improve the forecasts."""
_TO_MOVE = 0.3
"""The same for each step that a setting takes from its default, so that a few matches move nothing."""

Key = Term | str
"""A term, whose setting is its prior's standard deviation in log-odds, or a field of `Dynamics`."""


@dataclass(frozen=True, slots=True)
class Tuning:
    deviations: dict[Term, float]
    """Of the terms that are kept."""
    dynamics: Dynamics

    def priors(self, design: Design) -> dict[Term, Prior]:
        return {term: design.prior(term, deviation) for term, deviation in self.deviations.items()}


@dataclass(frozen=True, slots=True)
class _Grid:
    values: tuple[float, ...]
    default: int = 0
    optional: bool = False

    def penalty(self, index: int) -> float:
        return _TO_ENTER * (index > 0) if self.optional else _TO_MOVE * abs(index - self.default)


def tune(design: Design, end: int) -> Tuning:
    """Coordinate descent on the prequential log loss of the latest contests before `end`."""
    season, grids = design.season, _grids(design)
    start = max(end - int(_MOST_ROWS / (2 * season.team_size)), 0)
    blocks = design.blocks(season.line_ups.only(slice(start, end)), list(design.widths))
    won = season.won[start:end]
    matrices: dict[tuple[Term, ...], sparse.csr_array] = {}

    def tuning_at(point: dict[Key, int]) -> Tuning:
        values = {key: grids[key].values[index] for key, index in point.items()}
        dynamics = Dynamics(**{key: value for key, value in values.items() if isinstance(key, str)})
        return Tuning({term: values[term] for term in design.widths if values[term]}, dynamics)

    def loss_at(point: dict[Key, int]) -> float:
        tuning = tuning_at(point)
        posterior = Posterior(tuning.priors(design), season, _MOST_SHARED)
        if (kept := tuple(posterior.terms)) not in matrices:
            matrices.clear()
            matrices[kept] = posterior.stack(blocks)
        log_odds, _ = posterior.learn(matrices[kept], tuning.dynamics, offset=start)
        penalty = sum(grids[key].penalty(index) for key, index in point.items())
        return float((np.logaddexp(0, log_odds) - won * log_odds).sum()) + penalty

    point = {key: grid.default for key, grid in grids.items()}
    best = loss_at(point)
    required = [key for key, grid in grids.items() if not grid.optional]
    for key in (*grids, *required):
        for step in (1, -1):
            moved = False
            while 0 <= (index := point[key] + step) < len(grids[key].values):
                if (loss := loss_at(point | {key: index})) >= best:
                    break
                point[key], best, moved = index, loss, True
            if moved:
                break
    return tuning_at(point)


def _grids(design: Design) -> dict[Key, _Grid]:
    """In the order in which they are tried: what is known of the players first, and then their choices."""
    numbers = [term for term in design.widths if design.prior(term, 1).always_shared]
    on_or_off = _Grid((0, 0.2), optional=True)
    grids: dict[Key, _Grid] = {term: on_or_off for term in numbers if term.kind not in terms.OF_THE_PICK}
    grids[terms.SKILL] = _Grid((0.1, 0.2, 0.3, 0.4, 0.55, 0.75, 1.0, 1.4, 2.0), default=4)
    drift, half_lives, patch_loss = (field.name for field in fields(Dynamics))
    grids[drift] = _Grid((0, 0.2, 0.35, 0.5, 0.8, 1.2), default=1)
    for term in design.widths:
        if term.kind == terms.CHOICE:
            grids[term] = _Grid((0.015, 0.03, 0.06, 0.1, 0.15, 0.25, 0.4, 0.7), default=2)
    if design.season.choices:
        grids[half_lives] = _Grid((0, 0.5, 1, 2, 4, 8), default=1)
        if len(design.season.patch_starts):
            grids[patch_loss] = _Grid((0, 0.05, 0.15, 0.3, 0.6, 0.9), default=1)
    for term in design.widths:
        if term in numbers:
            grids.setdefault(term, on_or_off)
        elif term.kind in (terms.ALLIES, terms.ENEMIES):
            grids[term] = _Grid((0, 0.04, 0.08, 0.15, 0.3), optional=True)
        else:
            grids.setdefault(term, _Grid((0, 0.07, 0.12, 0.2, 0.35), optional=True))
    return grids
