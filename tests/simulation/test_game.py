"""The simulated players, the game that drives the live loop, and the files that a run leaves."""

import json
from collections import Counter, defaultdict
from datetime import timedelta
from random import Random

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import playwise
from playwise.api.report import report
from playwise.api.simulate import simulate
from playwise.quests.models import rules
from playwise.quests.paper_preset import WEIGHTS, find_aspects
from playwise.quests.settings import QuestSettings
from playwise.simulation.game import OPENING, Game
from playwise.simulation.players import DAY, HOUR, Player
from playwise.simulation.presets import PRESETS, Preset, arms_of
from playwise.simulation.quests import Quest, generate_quests
from playwise.simulation.settings import SimulateSettings

SHORT = {"simulate.arrival_days": 1, "report.days": [1]}


def quest(difficulty=1, environment="cave"):
    return Quest("q", difficulty, environment, "smith", "gems", menace=1, charm=0)


def players(count=300):
    return [Player(Random(number)) for number in range(count)]


def test_harder_quests_are_failed_more_and_practice_helps():
    def failures(difficulty, practice=0):
        crowd = players()
        for player in crowd:
            player.attempts = practice
        return sum(player.attempt(quest(difficulty)).outcome == "fail" for player in crowd)

    assert failures(1) < failures(4, practice=100) < failures(4) < failures(9)


def test_players_choose_what_they_like_and_abandon_what_they_do_not():
    chosen, abandoned = Counter(), Counter()
    for player in players():
        player.tastes |= {"cave": 1, "sewer": -1}
        offered = [quest(environment=place) for place in ("cave", "sewer")]
        chosen[player.choose(offered).environment] += 1
        abandoned.update(each.environment for each in offered if player.attempt(each).outcome == "abandon")
    assert chosen["cave"] / 300 == pytest.approx(1 / (1 + np.exp(-2)), abs=0.06)
    assert abandoned["sewer"] > 3 * abandoned["cave"]


@pytest.mark.parametrize(("difficulty", "level", "mood"), [(30, 1, "frustration"), (1, 25, "boredom")])
def test_players_leave_when_it_is_too_hard_or_too_easy(difficulty, level, mood):
    gone = 0
    for player in players(100):
        player.level, player.tastes = level, dict.fromkeys(player.tastes, 0)
        for _ in range(8):
            player.attempt(quest(difficulty))
        gone += (
            getattr(player, mood) >= player.patience and not player.plays_on() and not player.next_session(0)
        )
    assert gone > 60


def test_the_last_level_spends_no_point_twice():
    player = Player(Random(0))
    for _ in range(400):
        player.attempt(quest(1))
    player.talent = 1000
    while player.level < 30:
        player.attempt(quest(30))
    assert (sum(player.points.values()), max(player.points.values())) == (29, 10)


def test_random_quests_give_about_the_papers_control_curve():
    """A guard against drift. `benchmarks.simulation control` is the precise check."""
    by_difficulty = defaultdict(list)
    for each in generate_quests(5, Random(7)):
        by_difficulty[each.difficulty].append(each)
    returns = Counter()
    for player in players(5000):
        now, days = 12 * HOUR, set()
        while now is not None and now < 8 * DAY:
            days.add(now // DAY)
            player.attempt(player.choose(player.rng.sample(by_difficulty[player.level], 3)))
            now = now if player.plays_on() else player.next_session(now)
        returns.update(days - {0})
    assert returns[1] / 5000 == pytest.approx(0.0821, rel=0.2)
    assert returns.total() / 7 / 5000 == pytest.approx(0.0345, rel=0.2)


def test_the_paper_preset_has_its_nine_buckets_and_flow():
    preset = PRESETS["paper"]
    models = Counter(arm.model for arm in preset.arms)
    assert models == {"random": 1, "rules": 1, "neighbours": 1, "matrix": 3, "tensor": 3, "flow": 1}
    assert (preset.arms[0].model, preset.players_per_arm) == ("random", 2854)
    assert len(Game("paper", preset, QuestSettings(), 0).engine.specs()) == 10


def test_the_game_drives_the_live_loop():
    game = Game("test", Preset(arms_of(["random", "neighbours"]), 40, 1), QuestSettings(), 0)
    game.run(SimulateSettings(arrival_days=1), follow_days=0)
    storage = game.engine.storage
    offers = {offer.offer_id: offer for offer in storage.offers}
    attempts = storage.plays().filter(pl.col("type") == "attempt")
    assert attempts["time"].is_sorted()
    for row in attempts.iter_rows(named=True):
        offer = offers[row["offer_id"]]
        assert (offer.request.player_id, offer.arm) == (row["player_id"], row["arm"])
        assert row["quest_id"] in [pick.quest_id for pick in offer.picks]
    assert storage.assignments("simulated-test")["arm"].to_list() == ["random", "neighbours"] * 40

    modelled = [offer for offer in offers.values() if offer.picks[0].source == "neighbours"]
    assert min(offer.request.player_level for offer in modelled) == 3
    for offer in modelled:
        fitted_at = OPENING + (offer.time - OPENING) // timedelta(hours=3) * timedelta(hours=3)
        assert f"{fitted_at:%Y%m%dT%H%M}" in offer.model_version
    # A player who arrived after the fit is served by it all the same.
    arrived = dict(storage.assignments("simulated-test").select("player_id", "assigned_at").iter_rows())
    assert any(offer.time.hour // 3 == arrived[offer.request.player_id].hour // 3 for offer in modelled)


def test_a_broken_arm_stops_the_simulation(monkeypatch):
    game = Game("test", Preset(arms_of(["random", "rules"]), 2, 1), QuestSettings(), 0)
    monkeypatch.setattr(rules, "learn", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        game.run(SimulateSettings(), follow_days=0)


def test_a_run_does_not_depend_on_the_machines_cores(monkeypatch):
    """Threads round sums differently, which a closed loop turns into another run."""
    threads, learn = set(), rules.learn

    def watched(*arguments):
        threads.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return learn(*arguments)

    monkeypatch.setattr(rules, "learn", watched)
    game = Game("test", Preset(arms_of(["random", "rules"]), 2, 1), QuestSettings(), 0)
    with threadpool_limits(2):
        game.run(SimulateSettings(), follow_days=0)
    assert threads == {1}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return simulate(
        out=tmp_path_factory.mktemp("game"), players=40, models=["passthrough", "rules"], settings=SHORT
    )


def test_every_output_says_that_it_is_simulated(small):
    for name in ("log", "catalog", "assignments"):
        assert pl.read_csv(small.files[name])["simulated"].all()
    assert json.loads(small.files["report"].read_text())["simulated"] is True
    assert "Simulated data." in small.files["page"].read_text()


def test_an_evaluation_of_the_log_says_so_too(small, tmp_path):
    log = pl.read_csv(small.files["log"])
    for table, marked in ((small.files["log"], True), (log.drop("simulated"), False)):
        found = playwise.evaluate(table, models=["popular"], out=tmp_path / "page.html").to_dict()
        assert found["simulated"] is marked
        assert ("Simulated data." in (tmp_path / "page.html").read_text()) is marked
        assert found["cutoff"].endswith("Z")


@pytest.mark.parametrize("with_assignments", [False, True])
def test_report_on_the_log_gives_the_simulations_own(small, with_assignments):
    assignments = small.files["assignments"] if with_assignments else None
    again = report(small.files["log"], assignments=assignments, settings=SHORT)
    assert again.to_dict() == small.report.to_dict()


def test_the_log_fits_with_the_papers_seven_aspects(small):
    model = playwise.fit(small.files["log"], catalog=small.files["catalog"], model="rules")
    assert model.to_dict()["players"] == 80
    assert find_aspects(["player_level", *model._recommender.log.aspects]).keys() == WEIGHTS.keys()


def test_a_seed_repeats_the_run(cli, tmp_path):
    def log(seed):
        run = cli(
            *("simulate", "--out", tmp_path, "--players", 5, "--model", "random", "--model", "random"),
            *("--seed", seed, "--set", "report.days=1"),
        )
        assert run.out.startswith("Simulated data")
        assert "random-2" in run.out
        return (tmp_path / "plays.csv").read_text()

    assert log(1) == log(1) != log(2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--preset", "papr"), 'Did you mean "paper"'),
        (("--players", 0), "Give 1 to"),
        (("--model", "flow"), "two arms"),
        (("--model", "random", "--model", "flwo"), 'Did you mean "flow"'),
        (("--set", "report.primary_metric=d30"), "no metric"),
        (("--set", "similarity.weights.speed=1", "--players", 3), "no aspect"),
    ],
)
def test_bad_options_are_refused(cli, tmp_path, options, words):
    run = cli("simulate", "--out", tmp_path, *options)
    assert (run.code, words in run.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("plays.csv", "player_id,quest_id\na,b\n"),
        ("plays.csv", "player_id,quest_id,simulated\na,b,false\n"),
        ("quests.csv", "quest_id,name\nb,Simulated Battle\n"),
        ("report.json", '{\n  "simulated": false,\n  "alpha": 0.05\n}\n'),
        ("report.html", "<h1>Bucket test: simulated-rivals</h1>"),
    ],
)
def test_a_real_file_is_never_replaced(cli, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert cli("simulate", "--out", tmp_path).code == 2
    assert (tmp_path / name).read_text() == text
