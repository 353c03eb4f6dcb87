"""The rule for wrong clocks in files: what it must catch, and what it must leave alone."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import playwise
from playwise.sources.options import ReadOptions
from playwise.sources.tables.plays import read_plays
from tests.quests.games import planted_game

FIRST = datetime(2025, 3, 1, 12, tzinfo=UTC)


def rows(*visits):
    """From (player, day) pairs."""
    data = [(str(player), "q", FIRST + timedelta(days=float(day))) for player, day in visits]
    return pl.DataFrame(data, schema=["player_id", "quest_id", "time"], orient="row")


STEADY = [(player, day) for day in range(10) for player in range(10 * day, 10 * day + 60)]
SMALL = [(player, day) for player in range(3) for day in range(4)]


@pytest.mark.parametrize(
    ("honest", "stray"),
    [
        (STEADY, [(0, 11)]),
        (STEADY, [("new", 23), ("other", 400)]),
        (STEADY, [(0, day) for day in range(10, 17)]),
        (STEADY, [(player, -2000 - player) for player in range(6)]),
        (STEADY, [(player, -5500) for player in range(25)]),
        (STEADY, [(1, -60), (2, 14)]),
        ([*STEADY, ("just after midnight", 9.51)], [(0, 20)]),
        (SMALL, [(0, -2000)]),
    ],
)
def test_rows_far_outside_the_log_are_left_out_and_counted(honest, stray):
    plays = read_plays(rows(*honest, *stray), ReadOptions())
    assert plays.frame["time"].equals(rows(*honest)["time"])
    assert sum(plays.skipped.values()) == len(stray)
    assert plays.events["attempt"] == len(honest)


@pytest.mark.parametrize(
    "honest",
    [
        [*STEADY, *((player, 40) for player in range(25))],
        [*STEADY, ("tester", -10)],
        [(player, day) for day in range(200) for player in range(600 // (1 + day) ** 1) if day % 3 != 2],
        list(enumerate(np.random.default_rng(0).exponential(5, 3000))),
        [*SMALL, (0, 60)],
    ],
    ids=["a later event", "before the launch", "a long tail", "a cohort that dies out", "too few to tell"],
)
def test_honest_logs_are_kept_whole(honest):
    assert read_plays(rows(*honest), ReadOptions()).skipped == {}


@pytest.mark.parametrize("settings", [{"input.clocks": "trust"}, {"report.cutoff": "2025-03-25"}])
def test_the_user_can_vouch_for_late_rows(settings):
    assert playwise.report(rows(*STEADY, ("new", 23)), settings=settings).arms[0].players == 151


def test_rows_dated_years_back_start_no_clocks():
    found = playwise.report(rows(*STEADY, (30, -900), (40, -1200), (50, -3000))).to_dict()
    assert found["arms"] == playwise.report(rows(*STEADY)).to_dict()["arms"]


def test_one_row_dated_ahead_changes_nobodys_chances():
    log = planted_game(players=60)[0]
    stray = log.head(1).with_columns(time=pl.lit(log["time"].max() + timedelta(days=200)))
    pairs = log.select("player_id", "quest_id").head(50)
    chances = [
        playwise.predict(playwise.fit(each, model="popular"), pairs)
        for each in (log, pl.concat([log, stray]))
    ]
    assert chances[0].equals(chances[1])


def test_a_plain_log_goes_by_its_column_of_arrivals(caplog):
    log = rows(("ahead", 5), ("offline", -6), ("reset", -4000), ("fine", 0)).with_columns(server_ts=FIRST)
    days = (read_plays(log, ReadOptions()).frame["time"] - FIRST).dt.total_days()
    assert days.to_list() == [0, -6, 0, 0]
    assert "Dated 2 events by the time of arrival" in caplog.text
