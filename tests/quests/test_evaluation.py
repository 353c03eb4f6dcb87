import logging
import math
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

import playwise
from playwise.quests.evaluation.compare import verdict
from playwise.quests.evaluation.estimates import coverage, mean_over_players
from playwise.quests.models.registry import MODELS
from playwise.quests.recommender import Recommender
from tests.quests.games import START, log_of, planted_game

LOG, CATALOG = planted_game(players=120)


def timeline(text):
    """ "ann:a bob:b", an hour apart."""
    rows = [(*word.split(":"), START + timedelta(hours=n)) for n, word in enumerate(text.split())]
    return pl.DataFrame(rows, schema=["player_id", "quest_id", "time"], orient="row")


def metrics(result, name="popular"):
    return next(model["metrics"] for model in result.to_dict()["models"] if model["name"] == name)


def test_the_split_by_time_replays_with_the_history_so_far():
    # The first 12 rows make the order a, b, c, d.
    log = timeline("1:a 2:a 3:a 4:a 5:a 1:b 2:b 3:b 4:b 1:c 2:c 1:d 5:c 5:d 4:new")
    result = playwise.evaluate(log, models="popular")
    # Player 5 finds c second, and then d second too, c being done. Player 4's quest is unknown.
    assert metrics(result)["ndcg"]["value"] == pytest.approx((1 / math.log2(3) + 0) / 2)
    assert metrics(result)["hit_rate"]["value"] == 0.5
    assert metrics(result)["coverage"]["value"] == 3 / 4
    facts = result.to_dict()
    assert (facts["split"], facts["training_rows"], facts["scored_rows"], facts["unseen_quest_rows"]) == (
        "time",
        12,
        3,
        1,
    )


def test_the_last_split_holds_out_every_try_at_the_last_quest():
    log = log_of(long="a b c d e! e! e", short="a b", other="e f")
    facts = playwise.evaluate(log, models="popular", split="last").to_dict()
    assert (facts["training_rows"], facts["held_out_rows"], facts["scored_rows"]) == (8, 3, 1)


def test_a_repeat_of_a_completed_quest_is_not_asked():
    facts = playwise.evaluate(timeline("1:a 2:a 3:a 4:a 1:b 2:b 3:b 5:a 1:a 4:b"), models="popular").to_dict()
    assert (facts["repeat_rows"], facts["scored_rows"]) == (1, 1)


def test_a_log_without_times_gets_a_seeded_random_hold_out_and_a_warning(caplog):
    def ndcg(seed):
        result = playwise.evaluate(LOG.drop("time"), models="popular", seed=seed)
        assert result.to_dict()["split"] == "random"
        return metrics(result)["ndcg"]["value"]

    assert ndcg(1) == ndcg(1) != ndcg(2)
    assert any(
        record.levelno == logging.WARNING and "no times" in record.message for record in caplog.records
    )


def test_popular_is_always_there_and_a_model_without_data_is_listed_with_the_reason():
    models = playwise.evaluate(LOG, models=["rules", "tensor"]).to_dict()["models"]
    assert [model["name"] for model in models] == ["popular", "rules", "tensor"]
    assert "difficulty" in models[1]["skipped"]
    assert models[2]["skipped"] is None
    assert models[2]["metrics"]["ndcg_over_popular"]["low"] > 0


def test_changing_the_held_out_rows_changes_no_fitted_model(monkeypatch):
    fits = []
    fitted = Recommender.of.__func__

    def recording(cls, *arguments, **options):
        fits.append(fitted(cls, *arguments, **options))
        return fits[-1]

    monkeypatch.setattr(Recommender, "of", classmethod(recording))
    log = LOG.with_columns(reward=pl.col("quest_id").str.len_chars())  # Constant per quest, so a feature.
    cutoff = playwise.evaluate(log, catalog=CATALOG, settings={"evaluate.max_attempts": 20}).cutoff
    held = pl.col("time") >= cutoff

    def changed(column, value):
        return pl.when(held).then(value).otherwise(column).alias(column)

    other = log.with_columns(
        changed(
            "quest_id", pl.when(pl.col("accuracy") > 0.5).then(pl.lit("new")).otherwise(pl.lit("swamp-8-0"))
        ),
        changed("outcome", pl.lit("fail")),
        changed("accuracy", 1e6),
        changed("player_level", 99),
        changed("reward", pl.col("health_lost")),
    )
    playwise.evaluate(other, catalog=CATALOG, settings={"evaluate.max_attempts": 20})

    assert len(fits) == 2 * len(MODELS)
    assert len(fits[-1].fit.learned["trees"]) > 0
    for before, after in zip(fits, fits[len(MODELS) :], strict=False):
        np.testing.assert_equal(dict(before.fit.learned), dict(after.fit.learned))
        np.testing.assert_equal(before.log.attempts.aspects, after.log.attempts.aspects)
        assert before.catalog.frame.equals(after.catalog.frame)


def test_intervals_are_over_players():
    values, player = np.array([1, 0, 0, 0, 0.5, 0.4, 0.3]), np.array([0, 0, 0, 0, 1, 2, 3])
    expected = stats.ttest_1samp([0.25, 0.5, 0.4, 0.3], 0).confidence_interval()
    estimate = mean_over_players(values, player)
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((0.3625, *expected))


def test_no_hits_still_leave_room_for_some():
    estimate = mean_over_players(np.zeros(100), np.arange(100))
    assert (estimate.value, estimate.low, estimate.high) == (0, 0, 0.03)


def test_coverage_has_the_jackknife_interval():
    offered = np.random.default_rng(0).integers(0, 200, (40, 3))
    without = np.array([len(set(np.delete(offered, n, axis=0).ravel())) / 200 for n in range(40)])
    half = stats.t.ppf(0.975, 39) * np.sqrt(39 / 40 * ((without - without.mean()) ** 2).sum())
    estimate = coverage(offered, np.arange(40), 200)
    assert (estimate.value, estimate.high - estimate.value) == pytest.approx(
        (len(set(offered.ravel())) / 200, half)
    )


@pytest.mark.parametrize(
    ("edges", "model", "beyond_noise"),
    [((0.2, 0.0), "a", True), ((0.2, 0.199), "a", False), ((0.001, 0.0), "popular", False)],
)
def test_the_verdict_claims_only_what_the_paired_interval_shows(edges, model, beyond_noise):
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.1, (3, 200))
    base = rng.uniform(0.2, 0.6, 200) + noise - noise.mean(axis=1, keepdims=True)
    found = verdict({"popular": base[0], "a": base[1] + edges[0], "b": base[2] + edges[1]}, np.arange(200))
    assert (found.model, found.beyond_noise) == (model, beyond_noise)


def test_flow_does_not_compete_with_the_blend_that_it_steers():
    popular = np.random.default_rng(0).uniform(0, 0.5, 50)
    found = verdict({"popular": popular, "blend": popular * 2, "flow": popular * 2}, np.arange(50))
    assert (found.model, found.beyond_noise) == ("blend", True)
    assert "use flow" in found.text


def test_a_log_too_small_to_split_is_refused():
    with pytest.raises(playwise.PlaywiseError, match="too small to evaluate"):
        playwise.evaluate(log_of(ann="a"))


def test_the_page_is_self_contained_and_keeps_ids_as_text(tmp_path):
    hostile = LOG.with_columns(pl.col("player_id", "quest_id") + "<script>$x$")
    playwise.evaluate(hostile, models="tensor", out=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count("<svg") >= 2
    assert 'src="' not in page
    assert 'href="http' not in page
