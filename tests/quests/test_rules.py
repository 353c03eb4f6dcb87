"""Cases worked by hand. In POPULATION, accuracy has mean 0.5 and deviation 0.1; health, deviation 0.2."""

import numpy as np
import polars as pl
import pytest

import playwise
from playwise.quests.data.attempts import ABANDON, COMPLETE, FAIL, Attempts
from tests.quests.games import log_of, recommender

POPULATION = log_of(a="1-0 1-1!", b="1-0 1-1").with_columns(
    player_level=1, accuracy=pl.Series([0.4, 0.6, 0.6, 0.4]), health_lost=pl.Series([0.1, 0.5, 0.5, 0.1])
)
CATALOG = pl.DataFrame(
    {"quest_id": f"{difficulty}-{copy}", "difficulty": difficulty, "place": ("cave", "forest")[copy % 2]}
    for difficulty in range(1, 11)
    for copy in range(40)
)


def offset(attempts, reading="adaptive", population=POPULATION):
    """Each attempt is (outcome, level, accuracy, health lost)."""
    fitted = recommender(population, "rules", catalog=CATALOG, settings={"rules.reading": reading})
    table = np.array(attempts, float).reshape(-1, 4)
    aspects = table[:, [2 + ("accuracy", "health_lost").index(name) for name in fitted.log.aspects]]
    zeros = np.zeros(len(table), int)
    return fitted.scorer.offset(
        Attempts(zeros, table[:, 0], zeros, table[:, 1], aspects), fitted.fit.training.settings.rules
    )


def test_a_strong_player():
    # a = (0.6 + 2 * 0.9) / 3 = 0.8, z = 3. h = 0.1, z = -1.5. r = 0, z = 2.
    attempts = [(COMPLETE, 4, 0.6, 0.1), (COMPLETE, 4, 0.9, 0.1)]
    assert offset(attempts) == 3  # 0.55 + 0.225 + 1.333 = 2.108
    assert offset(attempts, "printed") == 2  # 0.55 - 0.225 + 1.333 = 1.658


def test_later_quests_weigh_more():
    # The other way round, a = 0.7 and z = 2: 0.367 + 0.225 + 1.333 = 1.925.
    assert offset([(COMPLETE, 4, 0.9, 0.1), (COMPLETE, 4, 0.6, 0.1)]) == 2


def test_a_struggling_player():
    # a = 0.3, z = -2. h = 0.8, z = 2. The failed attempt's aspects do not count.
    attempts = [(COMPLETE, 5, 0.3, 0.8), (FAIL, 5, 1.0, 0.0)]
    assert offset(attempts) == -2  # r = 0.5, z = -3: -0.367 - 0.3 - 2 = -2.667
    # r = 5 / 465 * 0.5 = 0.00538, z = 0.925: -0.367 + 0.3 + 0.616 = 0.550
    assert offset(attempts, "printed") == 1


def test_printed_failures_never_lower_the_difficulty():
    # r = 30 / 465 * 0.5 = 0.032, z = -4.5, which counts as 0; the other terms are 0 too.
    assert offset([(COMPLETE, 30, 0.5, 0.4), (FAIL, 30, 0, 0)], "printed") == 0


def test_failures_weigh_by_level_and_abandons_are_not_failures():
    # r = (1 * 1 / 4 + 24 * 0) / 25 = 0.01, z = 0. a = 0.6, z = 1: 0.183.
    attempts = [(FAIL, 1, 0, 0), *[(ABANDON, 1, 0, 0)] * 3, (COMPLETE, 24, 0.6, 0.4)]
    assert offset(attempts) == 1
    assert offset([*attempts[:-1], (COMPLETE, 4, 0.6, 0.4)]) == -1  # r = 0.05, z = -3: 0.183 - 2


def test_a_missing_measure_drops_out_and_the_rest_are_rescaled():
    # z = -3 and 2: (-0.55 + 1.333) / 0.85 = 0.92. With z = -2 it is 1.14, or 0.97 if not rescaled.
    without_health = POPULATION.drop("health_lost")
    assert offset([(COMPLETE, 4, 0.1, 0)], population=without_health) == 1
    assert offset([(COMPLETE, 4, 0.3, 0)], population=without_health) == 2


def test_health_in_percent_means_the_same():
    in_percent = POPULATION.with_columns(pl.col("health_lost") * 100)
    assert offset([(COMPLETE, 4, 0.6, 10), (COMPLETE, 4, 0.9, 10)], population=in_percent) == 3


def test_no_history_gives_no_offset():
    assert offset([]) == 0


def picks_for(level, players=1):
    model = playwise.fit(POPULATION, model="rules", catalog=CATALOG)
    quests = pl.DataFrame({"quest_id": ["2-0", "2-2", "2-4", "2-1"]})  # Three caves and a forest.
    history = pl.DataFrame({"player_id": range(players)}).join(quests, how="cross")
    history = history.with_columns(outcome=True, player_level=level, accuracy=0.5, health_lost=0.4)
    picks = playwise.recommend(model, map(str, range(players)), history=history, k=2)
    return picks.join(CATALOG, on="quest_id")


def test_difficulty_is_level_plus_offset_within_the_catalog():
    assert set(picks_for(5)["difficulty"]) == {7}  # No failures: the ceiling of 1.333.
    assert set(picks_for(10)["difficulty"]) == {10}


def test_favoured_quests_are_drawn_more_often_and_three_in_ten_at_random():
    picks = picks_for(5, players=1000)
    assert (picks["source"] == "explore").mean() == pytest.approx(0.3, abs=0.03)
    assert (picks.filter(source="rules")["place"] == "cave").mean() == pytest.approx(0.75, abs=0.04)
    assert (picks.filter(source="explore")["place"] == "cave").mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize(
    ("log", "catalog", "column"),
    [(POPULATION.drop("player_level"), CATALOG, "player_level"), (POPULATION, None, "difficulty")],
)
def test_it_refuses_and_names_the_missing_column(log, catalog, column):
    with pytest.raises(playwise.PlaywiseError, match=f"no {column} column"):
        playwise.fit(log, model="rules", catalog=catalog)
