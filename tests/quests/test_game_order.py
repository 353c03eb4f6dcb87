from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import playwise
from tests.quests.games import START, planted_game

NAMES = list(np.random.default_rng(1).permutation([f"quest {letter}" for letter in "abcdefghijklmnopqrst"]))


def linear_game(skips=0.0, midway=False):
    """Players go through `NAMES` in order, retrying what they fail, and pass over a share `skips`."""
    rng, rows = np.random.default_rng(0), []
    for player in range(150):
        time, first = START + timedelta(hours=3 * player), rng.integers(10) if midway else 0
        for quest in NAMES[first : first + rng.integers(3, 15)]:
            for outcome in ["fail"] * rng.integers(2) + ["complete"] if rng.random() >= skips else []:
                time += timedelta(hours=5)
                rows.append((f"p{player}", quest, time, outcome))
    return pl.DataFrame(rows, schema=["player_id", "quest_id", "time", "outcome"], orient="row")


@pytest.mark.parametrize(
    "log",
    [linear_game(), linear_game(midway=True), linear_game().with_columns(pl.col("time").dt.date())],
    ids=["from the start", "from midway", "with dates alone"],
)
def test_a_linear_game_has_nothing_to_recommend(log):
    found = playwise.evaluate(log, models="popular").to_dict()
    assert (found["linear"], found["verdict"]["model"]) == (True, None)
    assert "nothing to recommend" in found["verdict"]["text"]


def test_the_games_own_order_foresees_every_step_of_a_linear_game():
    [baseline] = playwise.evaluate(linear_game(), models="popular").to_dict()["baselines"]
    assert (baseline["name"], baseline["metrics"]["ndcg"]["value"]) == ("game_order", 1)


def test_a_model_must_beat_the_games_own_order():
    catalog = pl.DataFrame({"quest_id": NAMES})
    found = playwise.evaluate(linear_game(0.2, midway=True), catalog=catalog, models="random").to_dict()
    assert (found["linear"], found["verdict"]["model"]) == (False, None)
    assert found["verdict"]["text"].startswith("Keep the game's own order")


def test_a_game_with_choices_is_not_linear_even_if_all_play_everything_at_once():
    assert not playwise.evaluate(planted_game(players=60)[0], models="popular").linear
    at_once = pl.DataFrame({"player_id": range(40)}).join(pl.DataFrame({"quest_id": NAMES}), how="cross")
    at_once = at_once.with_columns(time=pl.lit(START) + pl.duration(days="player_id"))
    assert not playwise.evaluate(at_once, models="popular").linear
