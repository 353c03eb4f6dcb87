"""The win model against independent calculations: its filter, its histories and its forward test."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from benchmarks.choice_yardstick import favourites
from benchmarks.coach_seasons import model_of
from playwise.coaching.win_model import kernels, season, terms
from playwise.coaching.win_model.posterior import Dynamics, Posterior
from playwise.coaching.win_model.terms import Term
from playwise.coaching.win_model.validation import logistic_slope
from tests.coaching.arena import HEROES, arena

HERO = Term(terms.CHOICE, "class")


@pytest.fixture(scope="module")
def model():
    return model_of(arena())


def test_the_filter_is_close_to_the_posterior_of_a_fit_to_all_matches_at_once(model):
    priors = {terms.SKILL: model.design.prior(terms.SKILL, 0.45), HERO: model.design.prior(HERO, 0.3)}
    posterior = Posterior(priors, model.season)
    blocks = model.design.blocks(model.season.line_ups, posterior.terms)
    posterior.learn(posterior.stack(blocks), Dynamics())

    x, won = sparse.hstack([blocks[HERO], blocks[terms.SKILL]]).toarray(), model.season.won
    precision = np.repeat([0.3**-2, 3 / 0.45**2], [18, x.shape[1] - 18])

    def loss(weights):
        z = x @ weights
        value = (np.logaddexp(0, z) - won * z).sum() + precision @ weights**2 / 2
        return value, x.T @ (1 / (1 + np.exp(-z)) - won) + precision * weights

    mode = minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B").x
    curvature = 1 / (2 + 2 * np.cosh(x @ mode))
    covariance = np.linalg.inv(x.T @ (x * curvature[:, None]) + np.diag(precision))[:18, :18]
    # Each hero against the next of the same role, since every side has one hero of each.
    contrasts = (np.eye(18) - np.eye(18, k=1))[[n for n in range(18) if n % 6 < 5]]
    rows = posterior.stack({HERO: sparse.csr_array(contrasts)})
    assert posterior.effects(rows) == pytest.approx(contrasts @ mode[:18], abs=0.05)
    assert posterior.deviations(rows) == pytest.approx(
        np.sqrt(np.diag(contrasts @ covariance @ contrasts.T)), rel=0.1
    )


def test_the_compiled_filter_equals_the_interpreted_one(monkeypatch):
    small = model_of(arena(matches=60, teams=4))
    priors = {term: small.design.prior(term, 0.3) for term in small.design.widths}

    def forecasts():
        posterior = Posterior(priors, small.season, most_shared=40)
        matrix = posterior.stack(small.design.blocks(small.season.line_ups, posterior.terms))
        return posterior.learn(matrix, Dynamics(0.2, 1))[0]

    compiled = forecasts()
    monkeypatch.setattr(
        "playwise.coaching.win_model.posterior.filter_matches", kernels.filter_matches.py_func
    )
    assert compiled.std() > 0.05
    assert forecasts() == pytest.approx(compiled)


def test_earlier_sums_by_hand():
    keys, steps = np.array([0, 1, 0, 0]), np.array([0, 1, 2, 3])
    assert kernels.earlier_sums(keys, steps, np.array([8.0, 1, 2, 5]), 0.5).tolist() == [0, 0, 4, 4]


def test_favourites_are_the_yardsticks():
    matches = arena(matches=300, teams=6).sort(pl.col("match_id").str.slice(1).cast(int), "team", "player_id")
    own = model_of(matches).season
    names = np.array(own.choices[0].options)[own.line_ups.favourites["class"]]
    assert names.tolist() == favourites(matches).to_list()


def test_what_is_known_before_a_match_is_what_the_earlier_matches_end_with():
    matches = arena(matches=201, teams=4).with_columns(kills=pl.int_range(pl.len()) % 2, deaths=1)
    whole, earlier = model_of(matches).season, model_of(matches.head(1200)).season
    now = earlier.history.numbers_now(whole.line_ups.player[-6:], {"class": whole.choices[0].picks[-6:]})
    for term, columns in (Term(terms.FAMILIARITY, "class"), 2), (terms.EXPERIENCE, 2), (terms.PERFORMANCE, 1):
        assert now[term][:, :columns] == pytest.approx(whole.line_ups.numbers[term][-6:, :columns], abs=1e-4)


def test_the_slope_is_a_logistic_regressions():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 2))
    won = rng.logistic(size=2000) < x @ [0.7, 1]
    expected = LogisticRegression(C=np.inf, tol=1e-8).fit(x, won).coef_[0, 0]
    slope = logistic_slope(won, x[:, 0], x[:, 1])
    assert slope.value == pytest.approx(expected, abs=1e-4)
    assert slope.low < 0.7 < slope.high


def test_true_effects_pass_the_forward_test(model):
    assert model.validation.passed
    assert model.validation.slope == pytest.approx(1, abs=0.6)  # Three standard errors.
    assert (model.validation.matches, model.validation.more_matches) == (1500, None)


def test_a_hero_that_is_only_the_good_players_favourite_does_not_pass():
    assert not model_of(arena(worth={}, skill_follows="Tank B")).validation.passed


def test_a_term_enters_only_where_it_predicts(model):
    assert set(model.tuning.deviations) == {terms.SKILL, HERO}
    on_docks = arena(matches=2000, worth=dict.fromkeys(HEROES[::2], 0.8)).with_columns(map=pl.lit("Docks"))
    on_ruins = arena(matches=2000, worth=dict.fromkeys(HEROES[1::2], 0.8)).with_columns(map=pl.lit("Ruins"))
    both = pl.concat([on_docks, on_ruins.with_columns(match_id=pl.col("match_id") + "0000" + pl.lit("1"))])
    order = pl.int_range(pl.len()) % 12000 // 6
    mixed = both.with_columns(order=order).sort("order", maintain_order=True).drop("order")
    assert Term("choice by map", "class") in model_of(mixed).tuning.deviations


def test_a_new_patch_fades_the_old_effects():
    old, new = (arena(matches=1500, worth=dict.fromkeys(HEROES[start::2], 0.7)) for start in (0, 1))
    new = new.with_columns(match_id="new " + pl.col("match_id"), patch=pl.lit("2")).head(6 * 700)
    model = model_of(pl.concat([old.with_columns(patch=pl.lit("1")), new]))
    assert model.tuning.dynamics.patch_loss >= 0.3
    options = model.season.choices[0].options
    worth = model.posterior.effects(model.posterior.stack({HERO: sparse.eye_array(18, format="csr")}))
    assert worth[options.index("Tank B")] - worth[options.index("Tank A")] > 0.3


def test_past_its_limit_it_reads_the_latest_whole_matches(monkeypatch):
    monkeypatch.setattr(season, "MOST_ROWS", 600)
    limited = model_of(arena(matches=300, teams=6))
    assert (len(limited.season.won), len(limited.season.rows), len(limited.forecasts)) == (100, 600, 100)


def test_a_side_label_that_follows_the_result_is_not_used(caplog):
    matches = arena(matches=200).with_columns(team=pl.when("win").then(pl.lit("A")).otherwise(pl.lit("B")))
    assert terms.SIDE not in model_of(matches).design.widths
    assert 'The side "A" nearly always wins' in caplog.text


@pytest.mark.parametrize("has_position", [True, False])
def test_roles_are_read_or_found_from_the_pools(has_position):
    matches = arena(matches=600)
    model = model_of(matches if has_position else matches.drop("position"))
    ids = model.season.league.player_ids
    roles = {(int(id[1:]) % 3, role) for id, role in zip(ids, model.roles.of_player[:-1], strict=True)}
    assert len(roles) == len({role for _, role in roles}) == 3
    fits = model.roles.fits["class"][model.roles.of_player[ids.index_of("p0")]]
    assert np.array(model.season.choices[0].options)[fits].tolist() == HEROES[:6]
