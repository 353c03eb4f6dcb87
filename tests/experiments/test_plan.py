"""`playwise plan`"""

import math

import polars as pl
import pytest

from playwise import PlaywiseError
from playwise.api.plan import plan

GAP = {"baseline": 0.0821, "lift": 0.0893 / 0.0821 - 1}
SPREAD = (0.9179 / 0.0821 + 0.9107 / 0.0893) / math.log(0.0893 / 0.0821) ** 2


def test_the_papers_day_1_gap():
    result = plan(**GAP, inflow=2000).to_dict()
    each = math.ceil(SPREAD * (1.959964 + 0.841621) ** 2)
    assert result["fixed_horizon"] == {"players_per_arm": each, "players": 2 * each, "days": 24}
    assert round(each, -2) == 23_700


def test_an_open_ended_test_that_is_tuned_to_its_own_size():
    size = math.ceil(SPREAD * (3.0352 + 0.841621) ** 2)
    tuned = plan(**GAP, settings={"report.tightest_at": 2 * size})
    assert tuned.open_ended.players_per_arm == pytest.approx(size, abs=2)
    assert plan(**GAP).open_ended.players_per_arm > size


def test_more_comparisons_share_alpha():
    result = plan(**GAP, arms=11, metrics=2)  # Ten comparisons: z is 2.807034 at 0.005.
    assert result.fixed_horizon.players == 11 * math.ceil(SPREAD * (2.807034 + 0.841621) ** 2)


@pytest.mark.parametrize(
    "change",
    [
        {"baseline": 8.21},
        {"baseline": math.nan},
        {"lift": 0},
        {"lift": 20},
        {"lift": -1},
        {"power": 80},
        {"arms": 1},
        {"metrics": 0},
        {"inflow": 0},
    ],
)
def test_bad_numbers_are_refused(change):
    with pytest.raises(PlaywiseError):
        plan(**GAP | change)


def test_the_command_takes_percentages(cli):
    run = cli("plan", "--baseline", "8%", "--lift", "-10%", "--format", "json")
    assert run.json() == plan(baseline=0.08, lift=-0.1).to_dict()
    assert "from 8% to 7.2%" in cli("plan", "--baseline", "0.08", "--lift", "-0.1").out
    assert cli("plan", "--baseline", "many", "--lift", "0.1").code == 2


def test_a_planned_size_costs_a_few_percent_and_other_metrics_nothing():
    result = plan(baseline=0.08, lift=0.1, inflow=2000, metrics=11)
    assert 1.03 < result.daily_looks.players / result.fixed_horizon.players < 1.1
    assert result.daily_looks.players_per_arm <= 22_000


def test_a_mean_and_a_ratio_are_sized_from_a_table():
    table = pl.DataFrame({"player_id": range(300), "fails": [0, 1, 3] * 100, "tries": [1, 3, 4] * 100})
    # The variances are 14/9 about a mean of 4/3, and 0.5 / (8/3)^2 about a ratio of 1/2.
    for metric, squared_variation in {"fails": 14 / 16, "fails/tries": 0.5 * 9 / 64 / 0.25}.items():
        each = 2 * squared_variation * 300 / 299 * ((1.959964 + 0.841621) / math.log(1.1)) ** 2
        assert plan(baseline=table, metric=metric, lift=0.1).fixed_horizon.players_per_arm == math.ceil(each)


def test_the_command_measures_a_log(cli, tmp_path):
    rows = [
        (n, f"2025-03-{day:02}", 5.0 * (n % 4 == 0 and day == 2)) for n in range(400) for day in (1, 2, 3)
    ]
    pl.DataFrame(rows, ["player", "time", "revenue"], orient="row").write_csv(log := tmp_path / "log.csv")
    command = ("plan", "--baseline", log, "--lift", "20%", "--set", "report.days=1")
    assert "in revenue from 1.25 to 1.5" in cli(*command, "--metric", "revenue").out
    payers = cli(*command, "--metric", "payers", "--format", "json").json()
    assert payers == plan(baseline=0.25, lift=0.2).to_dict() | {"metric": "payers"}
    assert "no values that vary" in cli(*command).err
    assert 'Did you mean "revenue"' in cli(*command, "--metric", "revenu").err
