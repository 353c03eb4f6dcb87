"""fit, recommend and evaluate, as a user's script sees them."""

import os
import subprocess
import sys

import pandas as pd
import pytest

import playwise

LOG = """Player ID,content_id,timestamp,outcome,score
007,a,2025-01-01 10:00,complete,1
007,b,2025-01-01 11:00,fail,2
007,b,2025-01-01 12:00,abandon,5
12345678901234567890,a,2025-01-02 10:00,complete,3
12345678901234567890,=1+1,,complete,4
"""


@pytest.fixture
def log(tmp_path):
    (tmp_path / "plays.csv").write_text(LOG)
    return tmp_path / "plays.csv"


@pytest.fixture
def model(cli, log, tmp_path):
    assert cli("fit", log, "--model", "neighbours", "--out", tmp_path / "m").code == 0
    return tmp_path / "m"


def test_fit_counts_every_attempt_and_says_which_columns_it_took(cli, log, tmp_path):
    run = cli("fit", log, "--model", "tensor", "--out", tmp_path / "m", "--format", "json")
    assert run.json() == {
        "model": "tensor",
        "rows": 5,
        "players": 2,
        "quests": 3,
        "outcomes": {"complete": 3, "fail": 1, "abandon": 1},
        "skipped": {},
    }
    assert 'player_id is "Player ID"' in run.err


def test_recommend_keeps_ids_as_text_in_every_format(cli, model):
    rows = cli("recommend", model, "--all", "-k", 1, "--format", "json").json()
    assert [(row["player_id"], row["quest_id"]) for row in rows] == [
        ("007", "=1+1"),
        ("12345678901234567890", "b"),
    ]
    assert rows[0]["reason_args"] == {"players": 1, "of": 1}
    header, first, _ = cli("recommend", model, "--all", "-k", 1, "--format", "csv").out.splitlines()
    assert header == "player_id,rank,quest_id,score,p_complete,source,reason,reason_code,propensity"
    assert ",=1+1" not in first


@pytest.mark.parametrize("flags", [["--player", "007", "who"], ["--player", "007", "--player", "who"]])
def test_several_players_and_an_unknown_one(cli, model, flags):
    run = cli("recommend", model, *flags, "-k", 1, "--format", "json")
    assert [row["player_id"] for row in run.json()] == ["007", "who"]
    assert "treated as new: player who" in run.err


def test_an_id_cannot_steer_the_terminal(cli, model):
    run = cli("recommend", model, "--player", "\x1b[2J")
    assert "\\x1b[2J" in run.out
    assert "\x1b" not in run.out + run.err


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("", ["plays.csv", "empty"]),
        (LOG.replace("content_id", "thing"), ["quest_id", "--map"]),
        (LOG.replace("fail", "tied"), ["plays.csv, row 3", "tied", "--set outcomes.tied"]),
        (LOG.replace("2025-01-01 12:00", "noon"), ["plays.csv, row 4", "noon"]),
        (LOG.replace("complete,3", "complete,inf"), ["plays.csv, row 5", "score"]),
    ],
)
def test_bad_input_exits_with_2_and_spares_the_previous_model(cli, log, model, text, parts):
    log.write_text(text)
    run = cli("fit", log, "--out", model)
    assert (run.code, run.out) == (2, "")
    assert [part for part in parts if part not in run.err] == []
    assert playwise.Model.load(model).to_dict()["rows"] == 5


def test_bad_rows_can_be_counted_or_explained(cli, log, tmp_path):
    log.write_text(LOG.replace("fail", "tied"))
    fit = ["fit", log, "--model", "popular", "--out", tmp_path / "m", "--format", "json"]
    skipping = cli(*fit, "--skip-bad-rows").json()
    assert (skipping["rows"], sum(skipping["skipped"].values())) == (4, 1)
    assert cli(*fit, "--set", "outcomes.tied=fail").json()["outcomes"]["fail"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "{log}", "--out", "{model}", "--model", "tensr"], 'Did you mean "tensor"'),
        (["fit", "{log}", "--out", "{log}"], "is a file"),
        (["fit", "{log}", "--out", "{log}/inside", "--model", "popular"], "Cannot write"),
        (["fit", "{log}", "--out", "{model}", "--set", "oops"], "--set"),
        (["evaluate", "{log}", "--split", "lst"], 'Did you mean "last"'),
        (["recommend", "{model}"], "--player ID or --all"),
        (["recommend", "{model}", "--all", "-k", "0"], "1 or more"),
        (["recommend", "{model}", "--all", "--at", "soon"], "not a time"),
        (["recommend", "{log}", "--all"], "not a model folder"),
    ],
)
def test_a_mistaken_command_exits_with_2(cli, log, model, arguments, message):
    run = cli(*(argument.format(log=log, model=model) for argument in arguments))
    assert run.code == 2
    assert message in run.err


@pytest.mark.parametrize("format", ["table", "csv", "json"])
def test_evaluate_prints_every_format_on_a_tiny_log(cli, log, format):
    run = cli("evaluate", log, "--format", format)
    assert run.code == 0
    assert "popular" in run.out
    assert "rules needs" in run.out
    assert "nan" not in run.out.lower()


def test_functions_take_pandas_frames():
    frame = pd.DataFrame({"user_id": [1, 2, 2], "quest": ["a", "a", "b"]})
    assert playwise.recommend(playwise.fit(frame), "1")["quest_id"].to_list() == ["b"]


def test_a_pipe_gets_utf8_whatever_the_locale(model):
    command = [sys.executable, "-m", "playwise", "recommend", model, "--player", "Żółw"]
    run = subprocess.run(
        command, capture_output=True, timeout=120, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert "Żółw" in run.stdout.decode("utf-8")


def test_robotanik_fits_with_no_flags(cli, shared_data, tmp_path):
    fit = cli(
        "fit",
        shared_data / "robotanik/attempts.csv",
        "--model",
        "tensor",
        "--out",
        tmp_path,
        "--format",
        "json",
    )
    assert [fit.json()[count] for count in ("rows", "players", "quests")] == [160_011, 12_025, 78]


@pytest.mark.parametrize("log", ["robomission/task-sessions.csv", "aqualab/player-jobs.csv"])
def test_the_small_public_logs_evaluate_with_no_flags(cli, shared_data, log):
    result = cli(
        "evaluate", shared_data / log, "--model", "random", "--model", "tensor", "--format", "json"
    ).json()
    ndcg = {model["name"]: model["metrics"]["ndcg"] for model in result["models"]}
    assert ndcg["tensor"]["low"] > ndcg["random"]["high"]
