"""Relatives of the cases: columns that mislead, and advice that must work."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import playwise
from tests.telemetry.exports import at, text_of

NOON = datetime(2025, 3, 14, 12, tzinfo=UTC)


def outcomes(plays):
    return dict(plays.frame.filter(type="attempt")["outcome"].value_counts().iter_rows())


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("attempt_cnt,WinCount", "5,2"),
        ("total_tries,num_fails", "5,3"),
        ("wins,losses", "2,3"),
        ("attempts,success", "5,2"),
    ],
)
def test_any_two_counts_give_the_attempts(read, header, cells):
    assert outcomes(read(f"player,quest,{header}\na,q,{cells}\n")) == {"complete": 2, "fail": 3}


def test_a_count_whose_partner_is_a_guess_is_asked_about(read, refusal):
    text = "player,quest,attempts,score,ok_runs\na,q,5,90,2\nb,q,1,70,1\n"
    assert "--map successes=ok_runs, or pass --map successes= " in refusal(read, text)
    assert outcomes(read(text, columns={"successes": "ok_runs"})) == {"complete": 3, "fail": 3}
    assert read(text, columns={"successes": ""}).frame.height == 2


@pytest.mark.parametrize(("header", "won", "lost"), [("f_success", 1, 0), ("how", "won", "died")])
def test_an_outcome_under_an_unknown_name_is_asked_about(read, refusal, header, won, lost):
    text = f"player,quest,is_premium,{header}\na,q,0,{won}\nb,q,1,{lost}\n"
    assert f"--map outcome={header}, or pass --map outcome= " in refusal(read, text)
    assert outcomes(read(text, columns={"outcome": ""})) == {None: 2}


@pytest.mark.parametrize(
    ("header", "kind", "advice"),
    [
        ("session_id,level,elapsed", "play log", "--map player_id=session_id"),
        ("age,hours,spend", "player table", "--metric spend"),
    ],
)
def test_a_table_without_known_ids_is_no_catalog(file, header, kind, advice):
    found = playwise.inspect(file(header + "".join(f"\n{n % 4},{n % 3},{n}" for n in range(24)))).to_dict()
    assert found["kind"] == kind
    assert advice in json.dumps(found)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_counts_that_would_not_fit_in_memory_are_refused(file):
    path = file("player,quest,attempts,successes\n" + "a,q,100000,1\n" * 490)
    line = f"ulimit -v 4000000; exec {sys.executable} -m playwise fit {path} --out {path}.model"
    run = subprocess.run(["bash", "-c", line], capture_output=True, text=True, check=False)
    assert run.returncode == 2
    assert "49,000,000 attempts, not 1 to 4,096,000, which is what fits in memory" in run.stderr


@pytest.mark.parametrize(
    ("header", "cells", "taken"),
    [
        ("time,date", "35.2,2025-03-14 12:00", "date"),
        ("time,timestamp", "35,1741953600", "timestamp"),
        ("time,Datum", "45:10,14.03.2025 12:00", "Datum"),
        ("time,start", "61000,2025-03-14T12:00:00Z", "start"),
        ("event_time,event_date", "12:00:00,2025-03-14", "event_time"),
        ("install_date,finished_ts", "2024-01-01,1741953600", "finished_ts"),
    ],
)
def test_the_time_is_the_column_that_holds_dates(read, header, cells, taken):
    plays = read(f"player,quest,{header}\na,q,{cells}\n")
    assert (plays.mapping["time"], plays.frame["time"].item()) == (taken, NOON)


def test_two_unknown_columns_of_dates_are_asked_about(read, refusal):
    assert "--map time=opened_on" in refusal(
        read, "player,quest,opened_on,closed_on\na,q,2025-03-14,2025-03-15\n"
    )


def test_the_date_of_an_account_is_not_that_of_its_events(read):
    lines = "".join(f"{player},q,2024-01-01,2025-03-1{n}\n" for player in "ab" for n in range(5))
    assert read("player,quest,created_at,date\n" + lines).mapping["time"] == "date"


def test_sign_ups_start_the_clocks_of_a_play_log(file):
    joined = file("account,registered\na,2025-03-01\nb,2025-03-01\n", "joined.csv")
    plays = file("user_id,quest,time\na,q,2025-03-02\na,q,2025-03-04\n")
    figures = playwise.report([joined, plays]).arms[0].metrics["d1"]
    assert (figures.value, figures.n) == (0.5, 2)


def test_sign_ups_from_before_the_logins_begin_are_named(file, caplog):
    joined = file("uid,reg_ts\na,2025-01-01\nb,2025-03-01\n", "joined.csv")
    playwise.report([joined, file("uid,auth_ts\nb,2025-03-02\nb,2025-03-04\n")])
    assert "1 sign-ups lie outside" in caplog.text


def test_inspect_does_not_advise_skipping_most_rows(file):
    found = playwise.inspect(file("player,quest,outcome\na,q,won\n" + "b,q,retry\n" * 9)).to_dict()
    assert found["next"] is None
    assert "--skip-bad-rows" not in json.dumps(found)
    assert "--set outcomes.retry=fail" in found["problems"][0]["remedy"]


def test_inspect_offers_the_device_where_few_players_signed_in(file):
    lines = "".join(f"{'u1' * (n == 0)},d{n % 3},q{n},2025-03-0{n + 1}\n" for n in range(9))
    found = playwise.inspect(file("user_id,device_id,quest,time\n" + lines)).to_dict()
    assert found["next"].endswith("--map player_id=device_id")


def test_builds_that_name_quest_and_outcome_differently_are_one_game(read):
    events = [
        at(0, "level_end", map="cave", stage=1, success=1),
        at(100, "level_end", stage=1, result="lost"),
        at(200, "level_end", map="cave", success=1),
    ]
    plays = read(text_of("ga4", events), telemetry__quest_parameter="map,stage")
    assert plays.frame["quest_id"].to_list() == ["cave"] * 3
    assert outcomes(plays) == {"complete": 2, "fail": 1}


@pytest.mark.parametrize(
    ("vendor", "name"),
    [("ga4", "app_store_subscription_renew"), ("unity", "outOfGameSend"), ("playfab", "player_banned")],
)
def test_servers_events_are_no_activity(read, vendor, name):
    plays = read(text_of(vendor, [at(0, "fail", "cave"), at(90_000, name)]))
    assert "activity" not in plays.events
    assert plays.frame.filter(type="activity").is_empty()


def test_only_those_of_playfabs_own_events_that_need_a_player_are_activity(read):
    names = ["player_logged_in", "player_inventory_item_added", "player_statistic_changed", "level_fail"]
    frame = pl.DataFrame({"FullName_Name": names, "FullName_Namespace": ["com.playfab"] * 3 + ["title.A"]})
    frame = frame.with_columns(Entity_Id=pl.lit("a"), Timestamp=NOON, EventData=pl.lit('{"level": 1}'))
    assert read(frame).events == {"attempt": 1, "activity": 1, "made by a server": 2}


def test_unitys_times_stay_if_a_query_has_made_them_utc(read):
    data = {"levelName": "a", "timezoneOffset": "+0900", "collectInsertedTimestamp": "2025-03-14 12:00:03"}
    row = {
        "EVENT_NAME": "levelFailed",
        "USER_ID": "a",
        "EVENT_TIMESTAMP": NOON,
        "EVENT_JSON": json.dumps(data),
    }
    assert read(pl.DataFrame([row])).frame["time"].item() == NOON


def test_gameanalytics_warehouse_tables_are_read(read):
    header = (
        "event_client_ts,event_arrival_ts,user_id,player_id,progression_status,progression_1,progression_2\n"
    )
    rows = (
        "2025-03-14 12:00:00 UTC,2025-03-14 12:00:05 UTC,a,hash,Start,world,3\n"
        "2031-01-01 00:00:00 UTC,2025-03-14 12:01:00 UTC,a,hash,Fail,world,3\n"
    )
    attempt = (
        read(header + rows).frame.filter(type="attempt").select("player_id", "quest_id", "outcome", "time")
    )
    assert attempt.rows() == [("a", "world:3", "fail", NOON + timedelta(minutes=1))]
