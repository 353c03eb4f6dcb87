"""Days, sessions and outcomes, worked by hand and in SQL."""

import csv
import sqlite3
from datetime import UTC, date, datetime

import polars as pl
import pytest

from playwise import PlaywiseError
from playwise.api.report import report

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def run(rows, columns=("player_id", "time"), assignments=None, **settings):
    log = pl.DataFrame(rows, schema=list(columns), orient="row").with_columns(quest_id=pl.lit("q"))
    settings = {f"report.{key}": value for key, value in settings.items()}
    return report(log, assignments=assignments, settings=settings, now=NOW)


def value(result, metric, arm=0):
    figures = result.arms[arm].metrics[metric]
    return figures.value, figures.n


def codes(result):
    return {caveat.code for caveat in result.caveats}


def days_active(first, second, **settings):
    result = run([("a", first), ("a", second)], cutoff="2025-12-31", **settings)
    return [day for day in range(1, 8) if value(result, f"d{day}") == (1, 1)]


@pytest.mark.parametrize(
    ("first", "second", "settings", "days"),
    [
        ("2025-03-01 23:59:59", "2025-03-02 00:00:00", {}, [1]),
        ("2025-03-01 00:00:00", "2025-03-01 23:59:59", {}, []),
        ("2025-03-01 23:59:59", "2025-03-02 00:00:00", {"day": "24h"}, []),
        ("2025-03-01 12:00:00", "2025-03-03 11:59:59", {"day": "24h"}, [1]),
        ("2025-03-01 12:00:00", "2025-03-03 12:00:00", {"day": "24h"}, [2]),
        # Midnight is at 15:00 UTC in Tokyo, 18:15 in Kathmandu and 08:00 in Los Angeles.
        ("2025-03-01 14:59:00", "2025-03-01 15:00:00", {"timezone": "Asia/Tokyo"}, [1]),
        ("2025-03-01 15:00:00", "2025-03-02 14:59:00", {"timezone": "Asia/Tokyo"}, []),
        ("2025-03-01 18:14:00", "2025-03-01 18:15:00", {"timezone": "Asia/Kathmandu"}, [1]),
        ("2025-03-01 07:59:00", "2025-03-02 08:00:00", {"timezone": "America/Los_Angeles"}, [2]),
        ("2025-03-01 23:00:00", "2025-03-02 07:59:00", {"timezone": "America/Los_Angeles"}, []),
        # In Berlin 30 March has 23 hours, ending at 22:00 UTC; 26 October has 25, ending at 23:00.
        ("2025-03-29 22:59:00", "2025-03-30 22:00:00", {"timezone": "Europe/Berlin"}, [2]),
        ("2025-03-29 22:59:00", "2025-03-30 22:00:00", {"timezone": "Europe/Berlin", "day": "24h"}, []),
        ("2025-10-25 22:00:00", "2025-10-26 22:59:00", {"timezone": "Europe/Berlin"}, []),
        # In Santiago 7 September has no midnight: it begins at 01:00, which is 04:00 UTC.
        ("2025-09-07 03:59:00", "2025-09-07 04:00:00", {"timezone": "America/Santiago"}, [1]),
    ],
)
def test_which_day_a_return_is_on(first, second, settings, days):
    assert days_active(first, second, **settings) == days


UNFINISHED = [
    *[("a", "2025-03-01 10:00"), ("a", "2025-03-02 10:00"), ("a", "2025-03-03 09:00")],
    *[("b", "2025-03-01 11:00"), ("c", "2025-03-02 12:00"), ("c", "2025-03-03 12:00")],
]


def test_nobody_enters_early_by_having_returned():
    result = run(UNFINISHED)
    assert result.to_dict()["cutoff"] == "2025-03-03T12:00:00Z"
    assert [value(result, name) for name in ("d1", "d2", "mean_retention")] == [
        (0.5, 2),
        (None, 0),
        (None, 0),
    ]
    assert "too_young" in codes(result)


def test_a_day_has_ended_at_its_last_midnight():
    assert value(run(UNFINISHED, cutoff="2025-03-03T23:59:59"), "d1") == (0.5, 2)
    result = run(UNFINISHED, cutoff=date(2025, 3, 4), days=[2, 1])
    assert [value(result, name) for name in ("d1", "d2", "mean_retention")] == [
        (2 / 3, 3),
        (0.5, 2),
        (0.5, 2),
    ]
    assert [(c.start.day, c.players, c.rates, c.eligible) for c in result.cohorts] == [
        (1, 2, (0.5, 0.5), (2, 2)),
        (2, 1, (1, None), (1, 0)),
    ]


def test_a_cutoff_is_in_the_reports_zone_and_hides_what_follows():
    result = run(UNFINISHED, cutoff="2025-03-02T19:30", timezone="Asia/Tokyo")
    assert (result.cutoff, result.arms[0].players) == (datetime(2025, 3, 2, 10, 30, tzinfo=UTC), 2)
    with pytest.raises(PlaywiseError, match="future"):
        run(UNFINISHED, cutoff="2027-01-01")


def test_time_between_sessions_is_averaged_per_player():
    times = {"a": ["13:00", "10:00", "10:30", "11:00", "17:00"], "b": ["08:00", "17:00"], "c": ["09:00"]}
    rows = [(player, f"2025-03-01 {time}") for player, each in times.items() for time in each]
    assert value(run(rows), "hours_between_sessions") == ((3 + 9) / 2, 2)
    assert value(run(rows, session_gap_minutes=180), "hours_between_sessions") == ((4 + 9) / 2, 2)


def test_rates_are_per_attempt_and_keep_rows_without_a_time():
    noon = "2025-03-01 12:00"
    rows = [
        *[
            ("a", noon, "attempt", "fail"),
            ("a", noon, "attempt", "complete"),
            ("a", None, "attempt", "abandon"),
        ],
        *[("b", None, "attempt", "fail"), ("b", None, "start", "fail"), ("c", noon, "activity", None)],
        ("c", "2025-03-03 12:00", "attempt", None),
    ]
    result = run(rows, ("player_id", "time", "type", "outcome"))
    assert [value(result, name) for name in ("failure_rate", "abandonment_rate")] == [(0.5, 2), (0.25, 2)]
    assert (result.arms[0].players, value(result, "d1")) == (3, (0, 2))
    assert {"rows_without_time", "players_without_time"} <= codes(result)


def test_a_log_without_times_or_outcomes_gives_nulls():
    result = report(pl.DataFrame({"player_id": ["a", "b"], "quest_id": "q"}))
    assert {figures.value for figures in result.arms[0].metrics.values()} == {None}
    assert {"rows_without_time", "no_outcomes"} <= codes(result)
    assert result.to_dict()["cutoff"] is result.to_dict()["verdict"] is None


def test_future_events_do_not_move_the_cutoff():
    result = run([*UNFINISHED, ("b", "2031-01-01 00:00"), ("z", "2031-01-01 00:00")])
    assert result.arms == run(UNFINISHED).arms
    assert "future_events" in codes(result)


@pytest.mark.parametrize("placeholder", ["1970-01-01 00:00", "0001-01-01 00:00"])
def test_a_placeholder_date_starts_no_clock(placeholder):
    result = run([*UNFINISHED, ("a", placeholder)])
    assert result.arms == run(UNFINISHED).arms
    assert "rows_without_time" in codes(result)


def test_days_without_data_before_the_cutoff_are_named():
    assert "quiet_before_cutoff" in codes(run(UNFINISHED, cutoff="2025-04-01"))
    assert "quiet_before_cutoff" in codes(run([*UNFINISHED * 200, ("a", "2025-11-01 00:00")]))
    assert "quiet_before_cutoff" not in codes(run(UNFINISHED * 200))


def test_a_log_of_logins_needs_no_quests():
    logins = pl.DataFrame(UNFINISHED, schema=["user", "timestamp"], orient="row")
    assert value(report(logins), "d1") == (0.5, 2)


def test_the_clock_starts_at_the_first_row_with_an_arm():
    rows = [
        *[("a", "2025-03-01 10:00", None, "fail"), ("a", "2025-03-05 10:00", "x", "complete")],
        *[("a", "2025-03-06 10:00", None, "complete"), ("a", None, None, "fail")],
        ("outsider", "2025-03-09 10:00", None, "fail"),
    ]
    result = run(rows, ("player_id", "time", "arm", "outcome"))
    assert [value(result, name) for name in ("d1", "d2", "d4", "failure_rate")] == [
        (1, 1),
        (0, 1),
        (None, 0),
        (0, 1),
    ]
    assert "players_without_arm" in codes(result)


def test_an_exposed_player_who_never_played_counts_and_an_unexposed_one_does_not():
    assignments = pl.DataFrame(
        {"player_id": ["a", "gone", "b"], "arm": "x", "assigned_at": "2025-02-01"}
        | {"exposed_at": ["2025-03-01 09:00", "2025-03-01 09:00", None]}
    )
    result = run(UNFINISHED, assignments=assignments)
    assert (result.arms[0].players, value(result, "d1")) == (2, (0.5, 2))
    assert "not_exposed" in codes(result)
    assert value(run(UNFINISHED, assignments=assignments.select("player_id", "arm")), "d1") == (0.5, 2)
    assert "players_without_events" in codes(run(UNFINISHED, assignments=assignments[1]))


SQL = {
    "days": """
        WITH firsts AS (SELECT player, date(min(time), 'unixepoch') AS first FROM timed GROUP BY player),
             visits AS (SELECT DISTINCT player, date(time, 'unixepoch') AS day FROM timed)
        SELECT count(day) * 1.0 / (count(DISTINCT player) * (:last - :first + 1)), count(DISTINCT player)
        FROM (SELECT firsts.player, day FROM firsts LEFT JOIN visits ON visits.player = firsts.player
              AND day BETWEEN date(first, :first || ' days') AND date(first, :last || ' days')
              WHERE unixepoch(first, (:last + 1) || ' days') <= (SELECT max(time) FROM timed))""",
    "hours_between_sessions": """
        SELECT avg(hours), count(*) FROM (SELECT avg(gap) / 3600 AS hours FROM (
            SELECT player, time - lag(time) OVER (PARTITION BY player ORDER BY time) AS gap FROM timed
        ) WHERE gap > 1800 GROUP BY player)""",
    "abandonment_rate": "SELECT avg(outcome = 'abandon'), count(DISTINCT player) FROM plays",
}


def test_robotanik_equals_sql(shared_data):
    path = shared_data / "robotanik" / "attempts.csv"
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE plays (player TEXT, time INTEGER, outcome TEXT)")
    with path.open() as file:
        database.executemany("INSERT INTO plays VALUES (:player_id, :time, :outcome)", csv.DictReader(file))
    database.execute("CREATE TABLE timed AS SELECT * FROM plays WHERE time != ''")
    spans = {f"d{day}": (day, day) for day in range(1, 8)} | {"mean_retention": (1, 7)}
    expected = {
        name: database.execute(SQL["days"], {"first": first, "last": last}).fetchone()
        for name, (first, last) in spans.items()
    } | {name: database.execute(SQL[name]).fetchone() for name in list(SQL)[1:]}
    database.close()
    result = report(path)
    for name, figures in expected.items():
        assert value(result, name) == pytest.approx(figures, rel=1e-12), name
