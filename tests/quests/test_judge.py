import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import playwise
from benchmarks.judge_coverage import LISTS, Game
from benchmarks.measure import SHARED_DATA
from playwise import PlaywiseError
from tests.quests.games import START, log_of

ALWAYS_A = pl.DataFrame({"quest_id": ["a"], "rank": 1, "probability": 1.0})


def clicks(rows=2000):
    """a and b are shown alike. a is clicked 3 times in 10, and b once."""
    number = np.arange(rows)
    return pl.DataFrame(
        {
            "quest_id": np.where(number % 2, "b", "a"),
            "propensity": 0.5,
            "click": number // 2 % 10 < np.where(number % 2, 1, 3),
        }
    ).sample(fraction=1, shuffle=True, seed=0)


def only(offers, policy, **options):
    [candidate] = playwise.judge(offers, policies=[policy], reward="click", **options).to_dict()["candidates"]
    return candidate, candidate["metrics"]["click"]


def test_a_policy_by_hand():
    candidate, figures = only(clicks(), ALWAYS_A)
    assert (candidate["status"], candidate["support"], candidate["effective_offers"]) == ("better", 1, 1000)
    assert (figures["ips"], figures["snips"]) == pytest.approx((0.3, 0.3))
    assert (figures["value"], figures["difference"]) == pytest.approx((0.3, 0.1), abs=0.003)
    assert figures["high"] - figures["value"] == pytest.approx(1.96 * (0.3 * 0.7 / 1000) ** 0.5, rel=0.05)
    assert only(clicks(), ALWAYS_A.with_columns(quest_id=pl.lit("b")))[0]["status"] == "worse"


def test_it_cannot_tell_about_picks_that_the_log_hardly_covers():
    candidate, figures = only(
        clicks(), pl.DataFrame({"quest_id": ["a", "z"], "rank": 1, "probability": [0.2, 0.8]})
    )
    assert (candidate["status"], candidate["support"], figures["value"]) == (
        "unknown",
        pytest.approx(0.2),
        None,
    )
    assert candidate["verdict"].startswith("Cannot tell")


def test_one_tiny_propensity_does_not_decide(caplog):
    stray = pl.DataFrame({"quest_id": ["b"], "propensity": 1e-9, "click": True})
    candidate, figures = only(pl.concat([clicks(), stray]), ALWAYS_A.with_columns(quest_id=pl.lit("b")))
    assert (candidate["status"], figures["value"]) == ("worse", pytest.approx(0.1, abs=0.005))
    assert figures["ips"] > 1000
    assert "tiny propensities are capped" in caplog.text


@pytest.mark.parametrize("propensity", [0, -0.1, 1.5])
def test_an_impossible_propensity_is_a_bad_row(tmp_path, propensity):
    path = tmp_path / "offers.csv"
    path.write_text(f"quest_id,propensity,click\na,0.5,1\nb,{propensity},0\nb,,0\n")
    with pytest.raises(PlaywiseError, match=r"offers.csv, row 3: propensity .* cannot be"):
        playwise.judge(path, policies="uniform", reward="click")
    result = playwise.judge(path, policies="uniform", reward="click", skip_bad_rows=True).to_dict()
    assert (result["offers"], result["offers_without_propensity"]) == (1, 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"reward": "click"}, "no candidate"),
        ({"policies": "uniform"}, "Nothing says what came"),
        ({"policies": "uniform", "log": log_of(ann="a")}, "matches an attempt"),
        ({"policies": ALWAYS_A.with_columns(probability=0.5), "reward": "click"}, "add up to 0.5"),
    ],
)
def test_what_cannot_be_judged_is_refused(options, words):
    with pytest.raises(PlaywiseError, match=words):
        playwise.judge(clicks(), **options)


@pytest.mark.parametrize("with_ids", [True, False])
def test_take_up_completion_and_playing_on_by_hand(with_ids):
    log = pl.concat(
        [log_of(ann="a c", bob="b!", cy="z"), log_of(eve="a").with_columns(time=START + timedelta(days=9))]
    )
    offers = pl.DataFrame(
        {"player_id": np.repeat(["ann", "bob", "cy", "dee"], 2), "quest_id": ["a", "b"] * 4}
    )
    offers = offers.with_columns(time=START - timedelta(seconds=5), propensity=0.5)
    if with_ids:
        log, offers = (table.with_columns(offer_id="player_id") for table in (log, offers))
    logged = playwise.judge(offers, log=log, policies="uniform").to_dict()["logged"]
    assert {name: each["value"] for name, each in logged.items()} == {
        "plays_on": 0.25,
        "completion": 0.25,
        "take_up": 0.5,
    }


def test_a_models_lists_are_judged_near_their_true_effect(caplog):
    game = Game(np.random.default_rng(3))
    offers, log = game.play(1500)
    best = np.argsort(-game.grip)[:3]
    history = log_of(**{f"fan{rank}": " ".join(map(str, best[: rank + 1])) for rank in range(3)})
    model = playwise.fit(history, model="popular", settings={"ranking.repeat_completed": True})
    [found] = playwise.judge(offers, log=log, models=model).to_dict()["candidates"]
    table = pl.DataFrame({"quest_id": best, "rank": [1, 2, 3], "probability": 1.0})
    [same] = playwise.judge(offers, log=log, policies=table).to_dict()["candidates"]
    assert found["metrics"]["plays_on"] == pytest.approx(same["metrics"]["plays_on"])
    truth = game.truth((best == LISTS).all(axis=1).astype(float))["plays_on"]
    assert found["metrics"]["plays_on"]["low"] < truth < found["metrics"]["plays_on"]["high"]
    assert "flatters" not in caplog.text
    playwise.judge(offers.head(900), log=log, models=playwise.fit(log, model="popular"))
    assert "flatters" in caplog.text


def test_the_command_prints_json_and_writes_a_page_in_which_names_stay_text(cli, tmp_path):
    clicks().write_csv(tmp_path / "offers.csv")
    ALWAYS_A.write_csv(policy := tmp_path / "<b>.csv")
    arguments = tmp_path / "offers.csv", "--policy", policy, "--policy", "uniform", "--reward", "click"
    assert "does not replace a bucket test" in cli("judge", *arguments, "--out", tmp_path / "j.html").out
    assert "<b>" not in (tmp_path / "j.html").read_text(encoding="utf-8")
    candidates = json.loads(cli("judge", *arguments, "--format", "json").out)["candidates"]
    assert [each["status"] for each in candidates] == ["better", "unknown"]


@pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs the public data")
@pytest.mark.parametrize(
    ("rows", "policy", "expected"),
    [
        ("bts", "uniform", (0.003009, 0.003189, 656)),
        ("random", "men-bts-policy.csv", (0.004542, 0.004612, 2480)),
    ],
)
def test_the_open_bandit_values(rows, policy, expected):
    folder = SHARED_DATA / "open-bandit"
    candidate, figures = only(
        pl.read_csv(folder / "men.csv").filter(policy=rows),
        policy if policy == "uniform" else folder / policy,
    )
    assert (figures["ips"], figures["snips"], candidate["effective_offers"]) == pytest.approx(
        expected, rel=5e-4
    )


def test_inspect_knows_offers_and_policies_and_import_refuses_them(tmp_path):
    kinds = [playwise.inspect(table).to_dict()["kind"] for table in (clicks(), ALWAYS_A)]
    assert kinds == ["offers", "policy"]
    with pytest.raises(PlaywiseError, match="would pass for attempts"):
        playwise.import_data(clicks().with_columns(player_id=pl.lit("p")), db=tmp_path / "game.db")
