"""`playwise plan`"""

import math

import pytest

from playwise import PlaywiseError
from playwise.api.plan import plan
from playwise.experiments.log_metrics import log_metrics
from playwise.experiments.settings import ReportSettings

GAP = {"baseline": 0.0821, "lift": 0.0893 / 0.0821 - 1}
SPREAD = (0.9179 / 0.0821 + 0.9107 / 0.0893) / math.log(0.0893 / 0.0821) ** 2


def test_the_papers_day_1_gap():
    result = plan(**GAP, inflow=2000).to_dict()
    each = math.ceil(SPREAD * (1.959964 + 0.841621) ** 2)
    assert result["fixed_horizon"] == {"players_per_arm": each, "players": 2 * each, "days": 24}
    assert round(each, -2) == 23_700


def test_daily_looks_planned_for_their_own_size():
    size = math.ceil(SPREAD * (3.0352 + 0.841621) ** 2)
    tuned = plan(**GAP, settings={"report.planned_players": 2 * size})
    assert tuned.daily_looks.players_per_arm == pytest.approx(size, abs=2)
    assert plan(**GAP).daily_looks.players_per_arm > size


def test_more_comparisons_share_alpha():
    result = plan(**GAP, arms=6, metrics=2)  # Ten comparisons: z is 2.807034 at 0.005.
    assert result.fixed_horizon.players == 6 * math.ceil(SPREAD * (2.807034 + 0.841621) ** 2)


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


def test_the_command_says_how_many_metrics_a_log_has(cli):
    count = len(list(log_metrics(ReportSettings())))
    assert f"plan that with --metrics {count}." in cli("plan", "--baseline", "8%", "--lift", "10%").out
