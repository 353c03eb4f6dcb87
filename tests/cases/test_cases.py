"""Small inputs on which the first release was confidently wrong."""

import pytest


def day(report, name):
    figures = report["arms"][0]["metrics"][name]
    return figures["value"], figures["n"]


def test_one_row_dated_ahead_does_not_move_the_cutoff(case):
    found, clean = (case("clock-ahead", f"report {name}.csv") for name in ("logins", "clean"))
    assert (day(found.json(), "d1"), day(found.json(), "d7")) == ((0.5, 80), (0.5, 20))
    assert (found.json()["arms"], found.json()["cutoff"]) == (clean.json()["arms"], clean.json()["cutoff"])
    assert found.err.count("Left out 1 event dated well after the rest") == 1
    assert "stray_times" in found.out
    assert "Left out" not in clean.err


def test_a_time_in_the_hour_that_summer_time_skips_is_read(case):
    report = case("skipped-hour", "report logins.csv --set input.timezone=Europe/Paris").json()
    assert day(report, "d1") == (1, 1)


def test_counts_of_attempts_and_successes_become_attempts(case):
    fitted = case("counts-ignored", "fit levels.csv --model popular --out m").json()
    assert fitted["outcomes"] == {"complete": 3, "fail": 17, "abandon": 0}
    assert case("counts-ignored", "inspect levels.csv").json()["fields"]["time"] == "dt"


@pytest.mark.parametrize("flags", ["", "--map time=reg_ts --map time=auth_ts", "--map time=reg_ts"])
def test_sign_ups_are_read_together_with_logins(case, flags):
    report = case("signups-and-logins", f"report signups.csv logins.csv {flags}").json()
    assert (day(report, "d1"), day(report, "d3")) == ((0.5, 4), (0.25, 4))


def test_inspect_takes_sign_ups_and_logins_for_one_log(case):
    found = case("signups-and-logins", "inspect signups.csv logins.csv").json()
    assert found["kind"] == "activity log"
    assert day(case("signups-and-logins", found["next"]).json(), "d1") == (0.5, 4)


def test_the_column_advised_for_the_quest_is_not_the_players(case):
    assert "--map quest_id=game-title" in case("hint-names-player", "inspect hours.csv").out
    found = case("hint-names-player", "inspect hours.csv --map quest_id=game-title").json()
    assert (found["counts"]["players"], found["counts"]["quests"]) == (3, 2)


def test_an_empty_column_of_ids_is_named_and_another_is_offered(case):
    run = case("empty-user-id", "inspect events.tsv")
    found = run.json()
    assert found["kind"] == "activity log"
    assert '"user_id", which was taken for player_id, is empty' in found["problems"][0]["text"]
    assert "--skip-bad-rows" not in run.out + run.err
    assert found["next"] == "playwise inspect events.tsv --map player_id=session_id"
    last = case("empty-user-id", found["next"]).json()["next"]
    assert case("empty-user-id", last).json()["arms"][0]["players"] == 3


def test_a_table_of_players_needs_no_ids(case):
    found = case("table-without-ids", "inspect players.csv").json()
    assert found["kind"] == "player table"
    arms = case("table-without-ids", found["next"]).json()["arms"]
    assert [(arm["name"], arm["players"]) for arm in arms] == [("control", 6), ("mail", 6)]


def test_the_order_of_rows_that_share_a_time_is_not_scored(case):
    one, other = (
        case("tied-times", f"evaluate {name}.csv --model blend").json() for name in ("sorted", "shuffled")
    )
    for found in (one, other):
        assert (found["verdict"]["model"], found["verdict"]["beyond_noise"]) == ("popular", False)
        assert found["models"][1]["metrics"]["ndcg"]["value"] < 0.15


def test_events_that_playfab_makes_are_no_return(case):
    report = case("exports", "report playfab_server_events.csv").json()
    assert (day(report, "d1"), day(report, "d7")) == ((0, 20), (0, 20))


@pytest.mark.parametrize(
    ("name", "players", "quests", "outcomes"),
    [
        ("ga4_two_builds.jsonl", 3, 2, [3, 3, 0]),
        ("unity_mission_names.csv", 3, 1, [1, 1, 1]),
        ("ga4_pandas_to_csv.csv", 1, 2, [1, 1, 0]),
    ],
)
def test_exports_are_fitted_as_they_are(case, name, players, quests, outcomes):
    fitted = case("exports", f"fit {name} --model popular --out m").json()
    assert (fitted["players"], fitted["quests"], [*fitted["outcomes"].values()]) == (
        players,
        quests,
        outcomes,
    )


def test_an_export_goes_by_the_arrival_where_a_clock_is_ahead(case):
    found, clean = (case("exports", f"report gameanalytics_{name}.jsonl") for name in ("future_clock", "ok"))
    assert found.json()["cutoff"] == "2025-03-02T10:01:45Z"  # When the event arrived.
    days = [f"d{n}" for n in range(1, 8)]
    assert [day(found.json(), name) for name in days] == [day(clean.json(), name) for name in days]
    assert "Dated 1 event by the time of arrival" in found.err


def test_unitys_local_times_become_utc(case):
    found = case("exports", "inspect unity_local_time.csv").json()
    assert (found["first_time"], found["last_time"]) == (
        "2025-03-01T20:00:00+00:00",
        "2025-03-01T20:05:00+00:00",
    )
    counts = found["counts"]
    assert (counts["outcome: complete"], counts["events: start, too recent to tell"]) == (1, 1)
    assert "outcome: abandon" not in counts


def test_competitive_matches_are_told_by_their_playlist(case):
    def inspect(mode):
        return case("exports", f"inspect destiny_competitive.jsonl --game destiny2 --set coach.modes={mode}")

    assert inspect("competitive").json()["counts"]["matches"] == 3
    assert "No match is in Quickplay" in inspect("quickplay").out
    assert case("exports", "coach destiny_competitive.jsonl --game destiny2 --mode competitive").code == 0
