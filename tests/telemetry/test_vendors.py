"""Each maker's own ways, and a game's own names."""

import json
from datetime import timedelta
from random import Random

import polars as pl
import pytest

import playwise
from tests.telemetry.exports import (
    NOON,
    VENDORS,
    as_csv,
    as_lines,
    at,
    ga4,
    gameanalytics,
    playfab,
    text_of,
    unity,
)

WIN = at(10, "complete", "cave")


def ends(plays, *columns):
    return plays.frame.filter(type="attempt").select(columns).rows()


def test_gameanalytics(read):
    first, second, untimed, late = (gameanalytics(at(10, "fail", "World 1:Stage 2:3")) for _ in range(4))
    first["data"] |= {"attempt_num": 1, "score": 45, "custom_01": "coop"}
    second["data"] |= {"attempt_num": 2}
    untimed["data"]["client_ts"] = 0
    plays = read(as_lines([first, second, untimed, late | first | {"arrival_ts": 1800000000}]))
    assert ends(plays, "quest_id", (pl.col("time") - NOON).dt.total_seconds(), "extra:score") == [
        ("World 1:Stage 2:3", 10, 45),
        ("World 1:Stage 2:3", 10, None),
        ("World 1:Stage 2:3", 19, None),
    ]
    assert plays.skipped == {"repeated event": 1}


def test_gameanalytics_design_events_can_be_named(read):
    text = text_of("gameanalytics", [at(0, "begin:cave"), at(9, "win:cave"), at(11, "Fail:shop")])
    plays = read(text, telemetry__start_events="design:begin", telemetry__complete_events="design:win")
    assert ends(plays, "quest_id", "outcome", "extra:duration") == [("cave", "complete", 9)]


def test_google_values_come_in_any_slot(read):
    pairs = [(7, 1), (7.0, "true"), ("7", 0.0), (7, "False"), (12345678901234567890, "quit")]
    records = [ga4(at(n, "level_end", level=level, success=won)) for n, (level, won) in enumerate(pairs)]
    assert ends(read(as_lines(records)), "quest_id", "outcome") == [
        *[("7", "complete")] * 2,
        *[("7", "fail")] * 2,
        ("12345678901234567890", "abandon"),
    ]


def test_google_devices_and_what_is_no_visit(read):
    def event(seconds, kind, device, user=None, quest=None):
        return ga4(at(seconds, kind, quest)) | {"user_pseudo_id": device, "user_id": user}

    records = [
        *(
            event(0, "first_open", "d1"),
            event(1, "start", "d1", None, "a"),
            event(9, "fail", "d1", "ann", "a"),
        ),
        *(
            event(10, "login", "shared"),
            event(11, "login", "shared", "bob"),
            event(12, "login", "shared", "cy"),
        ),
        *(event(13, "app_remove", "d2"), event(14, "page_view", None)),
    ]
    plays = read(as_lines(records))
    assert plays.frame["player_id"].to_list() == ["ann", "ann", "ann", "shared", "bob", "cy"]
    assert (plays.events["ignored"], plays.events["not a player's"], plays.events["start, ended"]) == (
        1,
        1,
        1,
    )
    by_device = read(as_lines(records), columns={"player_id": "user_pseudo_id"}, telemetry__ignore_events="")
    assert set(by_device.frame["player_id"]) == {"d1", "shared", "d2"}


def test_a_firebase_test_is_a_user_property(file):
    records = [ga4(at(0, "fail", "a", player=player)) for player in "abc"]
    for record, arm in zip(records, "001", strict=True):
        record["user_properties"] = [{"key": "firebase_exp_3", "value": {"string_value": arm}}]
    arms = playwise.report(file(as_lines(records)), arm="firebase_exp_3").to_dict()["arms"]
    assert [(arm["name"], arm["players"]) for arm in arms] == [("0", 2), ("1", 1)]


def test_playfab(read):
    new = playfab(WIN)
    sent_again = new | {"EventId": "other", "Timestamp": "2025-03-14T13:00:00Z"}
    body = {"EventName": "level_end", "TitleId": "A1B2C", "level_id": "moat", "success": False, "score": 3}
    old = {"Timestamp": "2025-03-14T12:01:00Z", "FullName_Name": "level_end", "EventData": body}
    old |= {"Entity_Id": "ann", "Entity_Type": "player"}
    title = old | {"FullName_Name": "title_statistic_version_changed", "Entity_Type": "title"}
    plays = read(as_lines([new, sent_again, old | {"EventId": "1"}, old | {"EventId": "2"}, title]))
    assert ends(plays, "player_id", "quest_id", (pl.col("time") - NOON).dt.total_seconds()) == [
        ("ann", "cave", 10),
        *[("ann", "moat", 60)] * 2,
    ]
    assert (plays.skipped, plays.events["not a player's"]) == ({"repeated event": 1}, 1)
    assert [name for name in plays.frame.columns if ":" in name] == ["extra:score"]


def test_parameters_become_a_logs_other_columns(read, caplog):
    more = {"userLevel": 4, "stats": {"damage": 7.5}, "build": "1.10", "boosted": True, "code": "007"}
    other = unity(at(20, "fail", "cave", stats={"damage": "n/a"})) | {"ENVIRONMENT_NAME": "development"}
    frame = read(as_csv([unity(at(10, "fail", "cave", **more)), other])).frame
    assert frame.select("player_level", pl.col("^extra:.*$")).row(0, named=True) == {
        "player_level": 4,
        "extra:platform": "ANDROID",
        "extra:stats.damage": 7.5,
        "extra:build": "1.10",
        "extra:boosted": True,
        "extra:code": "007",
    }
    assert "mixes games or environments" in caplog.text


@pytest.mark.parametrize("vendor", ["ga4", "unity", "playfab"])
def test_a_games_own_names_are_asked_for_one_by_one(vendor, file, cli, tmp_path):
    events = [at(0, "begin", map="cave"), at(9, "over", map="cave", how="tied"), at(20, "begin", map="cave")]
    fit = ["fit", file(text_of(vendor, events)), "--out", tmp_path / "model", "--model", "popular"]
    for told, setting in [
        ("begin (2), over (1)", "telemetry.end_events=over"),
        ("map, how", "telemetry.quest_parameter=map"),
        ("map, how", "telemetry.outcome_parameter=how"),
        ('outcome "tied" (parameter "how")', "outcomes.tied=fail"),
    ]:
        run = cli(*fit)
        message = " ".join(run.err.split())
        assert (run.code, told in message, f"--set {setting.partition('=')[0]}=" in message) == (
            2,
            True,
            True,
        )
        fit += ["--set", setting]
    run = cli(*fit, "--format", "json")
    assert run.json()["outcomes"]["fail"] == 1
    assert "telemetry.start_events=NAME: begin (2)" in " ".join(run.err.split())


def test_settings_that_cannot_be_right(read, refusal, caplog):
    text = text_of("ga4", [WIN])
    assert "one of start_events and fail_events" in refusal(
        read, text, telemetry__start_events="x", telemetry__fail_events="X"
    )
    assert 'parameter "bucket" to take for arm' in refusal(read, text, columns={"arm": "bucket"})
    assert "level_name" in refusal(read, text, skip=True, telemetry__quest_parameter="levle")
    read(text, telemetry__fail_events="level_lots")
    assert "no event is called level_lots" in caplog.text


def test_a_players_level_never_stands_in_for_the_quest(read):
    events = [at(0, "fail", "cave", level=3), at(100, "level_end", level=3), at(200, "fail", "hill", level=3)]
    plays = read(text_of("ga4", events))
    assert plays.frame.select("type", "quest_id").rows() == [
        ("attempt", "cave"),
        ("activity", None),
        ("attempt", "hill"),
    ]


@pytest.mark.parametrize("vendor", VENDORS)
def test_an_export_of_logins_is_read_when_the_user_says_so(vendor, read, refusal):
    text = text_of(vendor, [at(0, "login")])
    assert "telemetry.end_events=" in refusal(read, text)
    assert read(text, telemetry__end_events="").events == {"activity": 1}


@pytest.mark.parametrize("day", [{"report.day": "24h"}, {"report.timezone": "Asia/Kathmandu"}])
@pytest.mark.parametrize("gap", [3, 30])
def test_thinned_activity_gives_the_same_report(day, gap, read, file):
    random, events = Random(gap), []
    for player in map(str, range(30)):
        for session in [0, *random.sample(range(60, 9 * 86_400), 4), 86_400 - 900]:
            begun = int(player) * 2777 + session
            events += [at(begun + random.randrange(900), "tap", player=player) for _ in range(15)]
    rows = pl.DataFrame({"player_id": [e.player for e in events], "time": [e.time for e in events]})
    settings = day | {"report.session_gap_minutes": gap, "telemetry.end_events": ""}
    export = file(text_of("gameanalytics", events))
    assert (
        playwise.report(export, settings=settings).to_dict()
        == playwise.report(rows, settings=settings).to_dict()
    )
    kept = read(export, telemetry__end_events="").frame
    assert kept.height < len(events) / 4
    assert kept["time"].max() - NOON > timedelta(days=8)


def test_newer_plays_for_a_saved_model_may_be_an_export(file):
    events = [at(n, "complete", quest, player="bob") for n, quest in enumerate(["cave", "moat"])]
    model = playwise.fit(file(text_of("unity", events)), model="popular")
    newer = file(json.dumps([ga4(WIN)]), "newer.json")
    assert playwise.recommend(model, "ann", history=newer)["quest_id"].to_list() == ["moat"]
