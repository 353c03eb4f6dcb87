"""The rating kernel, interpreted and compiled, against its plain NumPy twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from playwise.coaching.features import kernels

PLAYERS, PRIOR, OFFSET_PRIOR, DRIFT = 9, 0.5, 0.1, 0.002


def random_matches(rng):
    """Each as (line-ups, won, decided): one to three sides of one to three players, and some draws."""
    for _ in range(200):
        sides, decided = rng.integers(1, 4), rng.random() < 0.8
        groups = rng.permutation(PLAYERS).reshape(3, 3)[:sides]
        line_ups = [tuple(sorted(group[: rng.integers(1, 4)])) for group in groups]
        yield line_ups, (rng.random(sides) < 0.5) & decided, decided


def plain_filter(matches):
    """(before, after, rivals) by side, and the final state, with rosters in order of appearance."""
    skill, skill_variance = np.zeros(PLAYERS), np.ones(PLAYERS)
    offset, roster_variance, results = {}, {}, []
    for line_ups, won, decided in matches:
        # A side's strength is weights @ skill + offset.
        weights = np.array([np.isin(np.arange(PLAYERS), line_up) / len(line_up) for line_up in line_ups])
        for line_up in line_ups:
            skill_variance[list(line_up)] += DRIFT * len(line_up)
        before = weights @ skill + [offset.setdefault(line_up, 0) for line_up in line_ups]
        summed = weights**2 @ skill_variance + OFFSET_PRIOR
        variance = np.minimum([roster_variance.get(line_up, np.inf) + DRIFT for line_up in line_ups], summed)

        is_rival = won[:, None] != won if decided else ~np.eye(len(won), dtype=bool)
        rivals = np.array([before[row].mean() if row.any() else 0 for row in is_rival])
        rival_variance = np.array([variance[row].mean() if row.any() else PRIOR for row in is_rival])
        scale = np.sqrt(1 + np.pi * (variance + rival_variance) / 8)
        chance = expit((before - rivals) / scale)
        gradient = decided * (won - chance) / scale
        curvature = decided * chance * (1 - chance) / scale**2

        gain = (variance / summed)[:, None] * weights * skill_variance
        skill, skill_variance = skill + gradient @ gain, skill_variance - curvature @ gain**2
        for side, line_up in enumerate(line_ups):
            offset[line_up] += variance[side] / summed[side] * OFFSET_PRIOR * gradient[side]
            roster_variance[line_up] = variance[side] - variance[side] ** 2 * curvature[side]
        results.append([before, before + variance * gradient, rivals])
    return [*np.hstack(results), skill, skill_variance, [*offset.values()], [*roster_variance.values()]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_rating_kernel_equals_its_twin(seed, is_compiled):
    matches = list(random_matches(np.random.default_rng(seed)))
    sides = [line_up for line_ups, _, _ in matches for line_up in line_ups]
    rosters = list(dict.fromkeys(sides))
    sides_in_match = [len(won) for _, won, _ in matches]
    state = [np.zeros(PLAYERS), np.ones(PLAYERS), np.zeros(len(rosters)), np.full(len(rosters), np.inf)]
    kernel = kernels.compiled() if is_compiled else kernels.rate_matches
    by_side = kernel(
        np.cumsum([0, *sides_in_match]),
        np.cumsum([0, *map(len, sides)]),
        np.concatenate(sides),
        np.array([rosters.index(line_up) for line_up in sides]),
        np.concatenate([won for _, won, _ in matches]),
        np.repeat([decided for _, _, decided in matches], sides_in_match),
        *state,
        *(PRIOR, OFFSET_PRIOR, DRIFT),
    )
    for found, expected in zip([*by_side, *state], plain_filter(matches), strict=True):
        assert_allclose(found, expected, atol=1e-10)
