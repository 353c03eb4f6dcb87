"""Daily looks, with and without a planned size."""

from datetime import timedelta

import polars as pl
import pytest

from tests.experiments.games import START, cell, codes, flags, logins, players, run

DAY_1 = {"days": 1, "primary_metric": "d1"}
PLANNED = DAY_1 | {"planned_players": 2000}


def daily(*returning):
    """200 players an arm join each day. 60 of the control's come back, and so many of the other's."""
    return logins(
        *(
            cohort
            for day, back in enumerate(returning)
            for cohort in ((day, "control", 60, 200), (day, "b", back, 200))
        )
    )


def on_day(log, day, settings, hours=0):
    return run(log, settings | {"cutoff": START + timedelta(days=day, hours=hours)})


@pytest.mark.parametrize("settings", [DAY_1, PLANNED])
def test_the_trend_is_what_each_days_report_said_at_any_hour(settings):
    log = daily(70, 75, 80, 80)
    trend = run(log, settings)["trend"]
    assert [(point["date"][-2:], point["players"]) for point in trend] == [
        (f"0{day + 2}", 400 * day + 400) for day in range(4)
    ]
    for day, point in enumerate(trend):
        for hours in (-11, 11):
            then = cell(on_day(log, day + 2, settings, hours), "d1")
            for key in ("lift", "lift_low", "difference_high", "p_adjusted", "status"):
                assert then[key] == pytest.approx(point[key])


def test_a_plan_finds_at_its_end_what_an_open_test_does_not_yet():
    log = daily(70, 70, 70, 70, 70)
    assert (run(log, DAY_1)["status"], run(log, DAY_1)["final"]) == ("unknown", False)
    halfway, result = on_day(log, 3, PLANNED), run(log, PLANNED)
    assert (halfway["status"], halfway["complete_players"], halfway["more_players"]) == ("unknown", 800, 400)
    assert (result["status"], result["stop_reason"]) == ("better", "decided")
    found = cell(result, "d1")
    error = ((0.3 * 0.7 + 0.35 * 0.65) / 999) ** 0.5
    assert (found["difference_high"] - found["difference"]) / error == pytest.approx(2.031, abs=1e-3)


def test_the_first_crossing_decides_for_good():
    result = run(daily(90, 90, 40, 40, 40), PLANNED)
    assert (result["status"], cell(result, "d1")["difference"]) == ("better", pytest.approx(0))
    assert "+50.0% (" in result["verdict"]
    assert "at the look of 2025-03-03 with 800 players" in result["verdict"]


def test_what_comes_after_the_planned_size_decides_nothing():
    result = run(daily(62, 62, 62, 62, 62, 150, 150), PLANNED)
    assert (result["status"], result["stop_reason"], len(result["trend"])) == ("unknown", "planned_size", 5)
    assert result["verdict"].startswith("No difference was found at the planned size")


def test_a_hopeless_test_can_stop_for_futility():
    assert run(daily(58), PLANNED)["stop_reason"] is None
    result = run(daily(58, 58, 58), PLANNED)
    assert (result["status"], result["stop_reason"], result["final"]) == ("unknown", "futility", True)
    mirrored = run(daily(58, 58, 58), PLANNED | {"lower_is_better": "d1"})
    assert mirrored["stop_reason"] is None


def test_a_planned_tests_rates_end_with_its_last_day():
    rows = [
        (f"{arm}{n}", "q", START + timedelta(days=day), arm, "fail" if day else "complete")
        for arm in "ab"
        for n in range(40)
        for day in (0, 1, 5)
    ]
    log = pl.DataFrame(rows, ["player_id", "quest_id", "time", "arm", "outcome"], orient="row")
    assert [cell(run(log, settings), "failure_rate")["value"] for settings in (DAY_1, PLANNED)] == [
        2 / 3,
        1 / 2,
    ]


def test_a_table_without_dates_keeps_its_plan_until_it_has_overrun_it():
    table = players(retained=(flags(300, 1000), flags(350, 1000)))
    results = [run(table, {"planned_players": size}, metrics="retained") for size in (4000, 2000, 1000)]
    assert [result["status"] for result in results] == ["unknown", "better", "unknown"]
    assert [codes(result) for result in results] == [set(), set(), {"past_plan"}]
    dated = table.with_columns(exposed_at=START + pl.duration(days=pl.col("player_id") % 1000 // 250))
    assert len(run(dated, {"planned_players": 1000}, metrics="retained")["trend"]) == 2
