"""Each compiled kernel against a plain twin, on seeded random input.

The twins of `sum_trees`, `add_rows` and `top_rows` are in test_blend.py, and those of `product` and
`cosines` in test_similarity.py.
"""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_expit, softmax

from playwise.quests.completion import kernels as completion
from playwise.quests.data import kernels as data
from playwise.quests.data.attempts import ABANDON, COMPLETE, FAIL
from playwise.quests.models.blend import kernels as blend
from playwise.quests.neighbours import kernels as neighbours
from playwise.quests.policy.kernels import diversify

QUESTS, TRAITS = 40, 6
EVERYTHING = np.arange(QUESTS, dtype=np.int32)


@pytest.fixture(params=range(4))
def rng(request):
    return np.random.default_rng(request.param)


def some_quests(rng, count, most=QUESTS):
    return rng.integers(0, most, count, np.int32)


def outcomes(rng, count):
    return rng.integers(0, 4, count, np.int8)


def with_gaps(rng, values, share=0.3):
    return np.where(rng.random(values.shape) < share, np.nan, values).astype(values.dtype)


def trait_codes(rng):
    """Two features with three values each, and a quest may lack either."""
    codes = rng.integers(0, 3, (QUESTS, 2), np.int32) + np.int32([0, 3])
    return np.where(rng.random(codes.shape) < 0.3, TRAITS, codes).astype(np.int32)


def plain_match(codes, shares, quest):
    own = [shares[code] for code in codes[quest] if code < TRAITS]
    return np.mean(own) if own else 0


@pytest.mark.parametrize("repeat", [False, True])
@pytest.mark.parametrize(("now", "level"), [(50.0, 5.0), (np.nan, np.nan)])
def test_mark_quests_and_allowed(rng, repeat, now, level):
    played, completed, time = some_quests(rng, 30), rng.random(30) < 0.7, with_gaps(rng, 50 * rng.random(30))
    waits, opens, closes = (with_gaps(rng, 100 * rng.random(QUESTS), 0.7) for _ in range(3))
    min_level, excluded = with_gaps(rng, 10 * rng.random(QUESTS), 0.7), some_quests(rng, 3)
    status = rng.choice([data.FREE, data.WITHDRAWN, data.CONDITIONAL], QUESTS, p=[0.2, 0.1, 0.7]).astype(
        np.int8
    )
    starts = np.r_[0, rng.choice(3, QUESTS, p=[0.6, 0.3, 0.1]).cumsum()]
    required = rng.integers(-1, QUESTS, starts[-1], np.int32)

    def plain(quest):
        ends = time[completed & (played == quest)]
        done_for_good = len(ends) and np.isnan(waits[quest]) and not repeat
        if status[quest] == data.WITHDRAWN or quest in excluded or done_for_good:
            return False
        if (ends + waits[quest] > now).any():
            return False
        is_closed = opens[quest] > now or closes[quest] <= now or min_level[quest] > level
        has_prerequisites = set(required[starts[quest] : starts[quest + 1]]) <= set(played[completed])
        return status[quest] == data.FREE or (has_prerequisites and not is_closed)

    marks = data.mark_quests(played, completed, time, waits, excluded, now, repeat)
    found = data.allowed(EVERYTHING, (status, opens, closes, min_level, starts, required), marks, now, level)
    assert found.tolist() == [plain(quest) for quest in EVERYTHING]


def test_stratified_sample(rng):
    def splitmix64(value):
        value = (value + 0x9E3779B97F4A7C15) % 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    key = some_quests(rng, 5)
    state = len(key)
    for value in key.tolist():
        state = splitmix64(state + value)
    edges = np.arange(31) * 1001 // 30
    fractions = np.array([(splitmix64(state + at) >> 40) / 2**24 for at in range(30)])
    assert_array_equal(
        data.stratified_sample(1001, 30, key), edges[:-1] + np.floor(fractions * np.diff(edges))
    )


def test_placed_times(rng):
    player, time = rng.integers(0, 12, 50, np.int32), with_gaps(rng, rng.random(50), 0.5)

    def plain(row):
        above = [each for each in time[:row][player[:row] == player[row]] if not np.isnan(each)]
        own = [each for each in time[player == player[row]] if not np.isnan(each)]
        return max(above) if above else min(own, default=np.nan)

    expected = [plain(row) if np.isnan(time[row]) else time[row] for row in range(50)]
    assert_array_equal(data.placed_times(player, time), expected)


def test_taste_match_and_affinity(rng):
    codes, played = trait_codes(rng), some_quests(rng, 9)
    has_trait = (codes[played, :, None] == np.arange(TRAITS)).any(axis=1)
    shares = data.taste(codes, TRAITS, played, 0.8)
    assert_allclose(shares, [*np.average(has_trait, axis=0, weights=0.8 ** np.arange(9)[::-1]), 0])
    matches = np.array([plain_match(codes, shares, quest) for quest in EVERYTHING])
    assert_allclose(data.match(codes, shares, EVERYTHING), matches)

    difficulty = with_gaps(rng, 10 * rng.random(QUESTS))
    penalties = np.fmin(abs(difficulty - 4) / 1.5, 2)
    assert_allclose(blend.affinity(EVERYTHING, codes, shares, difficulty, 4.0, 1.5), 3 * matches - penalties)
    assert_allclose(blend.affinity(EVERYTHING, codes, shares, difficulty, np.nan, 1.5), 3 * matches)


def test_signal_features(rng):
    quests, place = some_quests(rng, 20), rng.integers(0, 10, QUESTS, np.int32)
    sums, statistics = rng.normal(size=(10, 4)).astype(np.float32), rng.random((30, 6), np.float32)
    weights, out = rng.random(4 + 3), np.zeros((4 + 7 + 6, 20), np.float32)
    prior, first = blend.signal_features(quests, (place, sums), statistics, weights, out)

    raw, own = sums[place[quests]], np.vstack([statistics, np.zeros((10, 6))])[quests]
    positive = np.hstack([raw, own[:, :3]]).clip(0)
    relative = positive / positive.sum(axis=0)
    assert_allclose(out.T, np.hstack([raw, relative, own]), rtol=1e-5)
    assert_allclose(prior, np.log(relative @ weights + 0.05 / 20), rtol=1e-4)
    assert first == pytest.approx(positive[:, 0].sum())


def test_position_features(rng):
    recent, difficulty, by_id = (
        some_quests(rng, 3),
        with_gaps(rng, rng.random(QUESTS)),
        3 * rng.permutation(QUESTS),
    )
    out = np.zeros((6, QUESTS), np.float32)
    blend.position_features(EVERYTHING, recent, difficulty, by_id, 2.0, 5.0, out)
    gaps = by_id[:, None] - by_id[recent]
    distances = np.clip([gaps[:, -1], abs(gaps).min(axis=1), EVERYTHING - recent[-1]], -30, 30)
    assert_allclose(out, [difficulty, difficulty - 2, difficulty - 5, *distances], rtol=1e-6)
    blend.position_features(EVERYTHING, recent[:0], difficulty, by_id, 2.0, 5.0, out)
    assert np.isnan(out[3:]).all()


def test_history_features(rng):
    played, outcome, out = some_quests(rng, 30), outcomes(rng, 30), np.zeros((3, QUESTS), np.float32)
    blend.history_features(EVERYTHING, played, outcome, out)
    tries = [np.flatnonzero(played == quest) for quest in EVERYTHING]
    expected = [(len(at), 29 - at[-1], outcome[at[-1]]) if len(at) else (0, np.nan, np.nan) for at in tries]
    assert_array_equal(out.T, expected)


def test_diversify(rng):
    codes, values = trait_codes(rng), rng.normal(size=QUESTS)
    left, similarity, expected = list(range(QUESTS)), np.zeros(QUESTS), []
    for turn in range(10):
        scores = values - 1.5 * similarity
        place = max(left, key=scores.item)
        expected.append((place, scores[place]))
        left.remove(place)
        has_trait = np.isin(np.arange(TRAITS), codes[place])
        similarity += np.array([plain_match(codes, has_trait, quest) for quest in EVERYTHING]) / (turn + 1)
    assert_allclose(np.array(diversify(EVERYTHING, values, (codes, TRAITS), 1.5, 10)).T, expected)


def test_covariates_and_chances(rng):
    starts, quest, outcome = np.array([0, 12, 12, 40]), some_quests(rng, 40, most=8), outcomes(rng, 40)
    level, centres, spreads = with_gaps(rng, 5 * rng.random(40, np.float32)), rng.random(3), 1 + rng.random(3)

    def earlier_endings(first, end, asked):
        ended = set(outcome[first:end][quest[first:end] == asked])
        return bool(ended & {FAIL, ABANDON}), COMPLETE in ended

    def plain(row):
        first = starts[starts <= row][-1]
        before = level[row - 1] if row > first else np.minimum(level[row], 1)
        before = level[row] if np.isnan(before) else before
        experience = (np.log1p(row - first) - centres[1]) / spreads[1]
        return (
            *earlier_endings(first, row, quest[row]),
            experience,
            np.nan_to_num((before - centres[2]) / spreads[2]),
        )

    found, seen = completion.covariates(starts, quest, outcome, level, centres, spreads)
    assert_allclose(found, [plain(row) for row in range(40)], atol=1e-6)

    easiness, weights = rng.normal(size=QUESTS), rng.normal(size=4)
    tried = np.array([earlier_endings(12, 40, asked) for asked in EVERYTHING]) @ weights[:2]
    chances = completion.chances(EVERYTHING, easiness, weights, seen, 0.8, 0.3)
    assert_allclose(chances, expit(0.8 * (easiness + tried) + 0.3))


def test_skill(rng):
    offsets, labels, grid = rng.normal(size=25), rng.integers(-1, 2, 25, np.int8), np.linspace(-4, 4, 65)
    counted, skills = labels != 0, 1.3 * grid
    weights = 0.9 ** np.arange(counted.sum())[::-1]
    likelihood = weights @ log_expit(labels[counted, None] * (offsets[counted, None] + skills))
    posterior = softmax(likelihood - grid**2 / 2)
    mean = posterior @ skills
    assert completion.skill(offsets, labels, grid, 1.3, 0.9) == pytest.approx(
        (mean, posterior @ (skills - mean) ** 2)
    )


def test_player_column(rng):
    quest, outcome = some_quests(rng, 30, most=12), outcomes(rng, 30)
    level, aspects = (
        with_gaps(rng, rng.random(30, np.float32)),
        with_gaps(rng, rng.random((30, 2), np.float32)),
    )
    places, low, high = np.array([0, 1, 2, 4]), np.array([0, 0, 0.1, 0.2]), np.array([1, 1, 0.7, 0.9])
    quests, values = neighbours.player_column((quest, outcome, level, aspects), 10, places, low, high)

    raw = np.c_[np.ones(30), outcome == COMPLETE, level, aspects][:, places]
    scaled = np.ma.masked_invalid(((raw - low) / (high - low)).clip(0, 1))
    assert quests.tolist() == [each for each in dict.fromkeys(quest) if each < 10]
    assert_allclose(values, [scaled[quest == each].mean(axis=0).filled(0) for each in quests], atol=1e-6)


def test_mix_rows_and_normalize_coefficients(rng):
    matrix, rows, weights = (
        rng.random((QUESTS, 5), np.float32),
        some_quests(rng, 7),
        rng.random((7, 3), np.float32),
    )
    out = np.ones((3, 5), np.float32)
    neighbours.mix_rows(matrix, rows, weights, out)
    assert_allclose(out, 1 + weights.T @ matrix[rows], rtol=1e-5)

    b, slice_weights, before = rng.random(5, np.float32), rng.random(3, np.float32), out.copy()
    lengths = np.sqrt(before @ b)[:, None]
    key = neighbours.normalize_coefficients(out, b, slice_weights)
    assert_allclose(out, before * slice_weights[:, None] / lengths, rtol=1e-5)
    assert_allclose(key, (before * slice_weights[:, None] / lengths**2).sum(axis=0), rtol=1e-5)


def test_overlaps(rng):
    played = sp.random_array((QUESTS, 25), density=0.1, format="csr", rng=rng)
    cells, quests, values = (
        rng.random((played.nnz, 2), np.float32),
        EVERYTHING[:6],
        rng.random((6, 2), np.float32),
    )
    table, sums = neighbours.overlaps((played.indptr.astype(int), played.indices, cells), 25, quests, values)
    slices = [sp.csr_array((column, played.indices, played.indptr), played.shape) for column in cells.T]
    expected = sum(own @ each.toarray()[quests] for own, each in zip(values.T, slices, strict=True))
    assert dict(zip(table[table >= 0], sums[table >= 0], strict=True)) == pytest.approx(
        {player: total for player, total in enumerate(expected) if total}
    )


def test_collect_votes_and_sum_votes(rng):
    cells = sp.random_array((25, 12), density=0.2, format="csr", rng=rng)
    starts, quest, shares = (
        cells.indptr,
        cells.indices,
        rng.dirichlet([1, 1, 1], cells.nnz).astype(np.float32),
    )
    shares[::3, 0], shares[::3, 2] = 0, 1 - shares[::3, 1]  # Completed, abandoned, failed.
    played, nearest, similarity = EVERYTHING[:7], rng.permutation(25), rng.random(25, np.float32)
    voters, keys, sources = neighbours.collect_votes(starts, quest, played, nearest, 8)
    found = neighbours.sum_votes(np.sort(keys), sources, similarity, shares[:, :2].copy(), (1.0, 0.25, -0.5))

    own = [range(starts[player], starts[player + 1]) for player in nearest]
    assert voters.tolist() == [at for at in range(25) if set(quest[own[at]]) - set(played)][:8]
    expected = np.zeros((12, 3))
    for at in voters:
        for cell in own[at]:
            expected[quest[cell]] += similarity[at] * shares[cell] @ [1, -0.5, 0.25], 1, shares[cell, 0] > 0
    assert_array_equal(found[0], np.flatnonzero(expected[:, 1]))
    assert_allclose(np.array(found[1:]).T, expected[found[0]], atol=1e-6)
