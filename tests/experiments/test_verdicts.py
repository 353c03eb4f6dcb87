"""Verdicts that could be confidently wrong: changed weights, lost players, zeros, blanks and guardrails."""

import numpy as np
import polars as pl
import pytest

from playwise import PlaywiseError
from playwise.api.report import report
from tests.experiments.games import START, cell, codes, flags, logins, players, run

DAY_1 = {"days": 1, "primary_metric": "d1"}
REWEIGHED = logins((0, "control", 180, 900), (0, "b", 20, 100), (1, "control", 150, 500), (1, "b", 150, 500))


@pytest.mark.parametrize(
    ("weights", "code"),
    [
        (
            {"earlier_weights": [{"until": START.replace(hour=23), "weights": {"control": 9, "b": 1}}]},
            "reweighed",
        ),
        ({"weights": {"control": 7, "b": 3}}, "split_changed"),
    ],
)
def test_changed_weights_under_drift_make_no_winner(weights, code):
    result = run(REWEIGHED, DAY_1 | weights, fixed_horizon=True)
    assert (result["status"], result["split_p"], code in codes(result)) == ("unknown", 1, True)
    assert cell(result, "d1")["difference"] == pytest.approx(0, abs=1e-12)
    assert cell(result, "d1")["value"] == pytest.approx(cell(result, "d1", 0)["value"])


@pytest.mark.parametrize(
    ("switchers", "back", "status"),
    [(240, 400, "withheld"), (60, 290, "withheld"), (60, 400, "better"), (4, 290, "better")],
)
def test_players_in_two_arms_withhold_a_verdict_that_they_could_overturn(switchers, back, status):
    table = players(retained=(flags(200, 1000), flags(back, 1000)))
    upgraded = players(retained=[[True] * switchers] * 2).with_columns(pl.col("player_id") % switchers + 5000)
    result = run(pl.concat([table, upgraded]), metrics="retained")
    assert (result["status"], "too_many_left_out" in codes(result)) == (status, status == "withheld")
    assert cell(result, "retained")["status"] == ("unknown" if status == "withheld" else "better")


@pytest.mark.parametrize(
    ("control", "arm", "status"),
    [
        (flags(80, 200), flags(0, 200), "worse"),
        (flags(0, 200), flags(80, 200), "better"),
        (flags(80, 200), flags(1, 200), "worse"),
        (flags(27, 93), flags(86, 93), "better"),
        (flags(0, 30), flags(30, 30), "better"),
        (np.arange(200.0) - 300, np.arange(200.0) - 250, "better"),
        (np.arange(200.0) - 80, np.arange(200.0) - 130, "worse"),
        (flags(80, 200) * 4.99, np.zeros(200), "worse"),
    ],
)
def test_zeros_negative_means_and_small_clear_tests_get_a_verdict(control, arm, status, tmp_path):
    result = run(players(result=(control, arm)), metrics="result", out=tmp_path / "page.html")
    found = cell(result, "result")
    assert (result["status"], found["p"] < 0.001) == (status, True)
    assert found["difference"] == pytest.approx(np.mean(arm) - np.mean(control))
    assert found["difference_low"] * found["difference_high"] > 0


def test_nothing_against_nothing_is_not_known():
    assert "never varies" in run(players(bought=[flags(0, 100)] * 2), metrics="bought")["verdict"]


def test_blank_revenue_is_none_and_other_uneven_blanks_withhold():
    amounts = ([10] * 60 + [None] * 240, [8] * 180 + [None] * 120)
    table = players(revenue=amounts, score=amounts)
    money = run(table, metrics=["revenue", "score"])
    assert (money["status"], cell(money, "revenue")["lift"]) == ("better", pytest.approx(1.4))
    assert (cell(money, "score")["p"], codes(money)) == (None, {"blank_as_zero", "uneven_blanks"})
    assert run(table, metrics="score")["status"] == "withheld"
    assert run(table, {"blank_is_zero": "score"}, metrics="score")["status"] == "better"
    assert run(table, {"blank_is_zero": []}, metrics="revenue")["status"] == "withheld"


def crashing(crashes, retained=400, name="crashes"):
    return players(
        retained=(flags(300, 1000), flags(retained, 1000)), **{name: (flags(100, 1000), flags(crashes, 1000))}
    )


def test_a_metric_without_a_direction_is_not_coloured(tmp_path):
    result = run(crashing(200, retained=300), metrics=["retained", "crashes"], out=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text().partition("</style>")[2]
    assert cell(result, "crashes")["status"] == "changed"
    assert ("report.lower_is_better" in page, "report.lower_is_better" in result["verdict"]) == (True, True)
    assert not any(mark in page for mark in ('class="good"', 'class="bad"', "#12805c", "#c2410c"))
    assert page.count("Higher is better") == 1
    assert run(crashing(200), metrics="crashes")["status"] == "worse"


@pytest.mark.parametrize(
    ("table", "settings", "status"),
    [
        (crashing(200), {}, "blocked"),
        (crashing(200, retained=300), {}, "blocked"),
        (crashing(200, retained=200), {}, "worse"),
        (crashing(100), {}, "better"),
        (crashing(30), {}, "better"),
        (crashing(30), {"higher_is_better": "crashes"}, "blocked"),
        (crashing(30, name="x"), {}, "blocked"),
        (crashing(30, name="x"), {"lower_is_better": "x"}, "better"),
    ],
)
def test_a_harmed_guardrail_blocks_a_win(table, settings, status):
    result = run(table, settings, metrics="retained", guardrails=table.columns[-1])
    assert (result["status"], result["arms"][1]["status"]) == (status, status)
    assert result["winner"] == ("b" if status == "better" else None)


def test_a_guardrail_is_tested_on_one_side():
    options = {"metrics": ["retained", "crashes"], "fixed_horizon": True}
    both = cell(run(crashing(125), **options), "crashes")
    guarded = run(crashing(125), guardrails="crashes", **options)
    assert (both["p"] > 0.05, guarded["status"]) == (True, "blocked")
    assert cell(guarded, "crashes")["p_adjusted"] == both["p"] / 2


def test_the_arms_are_compared_with_each_other():
    arms = {"control": 100, "good": 200, "best": 300, "close": 290}
    table = pl.DataFrame(
        {
            "arm": np.repeat(list(arms), 1000),
            "retained": np.concatenate([flags(n, 1000) for n in arms.values()]),
        }
    )
    result = run(table, metrics="retained")
    pairs = {
        (pair["arm"], pair["against"]): (round(pair["difference"], 9), pair["status"])
        for pair in result["pairs"]
    }
    assert pairs == {
        ("close", "best"): (-0.01, "unknown"),
        ("good", "best"): (-0.1, "worse"),
        ("good", "close"): (-0.09, "worse"),
    }
    assert "Whether best beats close is not known." in result["verdict"]


def test_a_cap_is_one_quantile_of_the_payers_in_all_arms(tmp_path):
    spend = np.r_[np.zeros(9900), np.arange(1.0, 101)]
    table = players(spend=(spend, np.r_[spend[:-1], 1e6]))
    result = run(table, {"caps": {"spend": 0.9}}, metrics="spend", out=tmp_path / "page.html")
    found = cell(result, "spend")
    assert (found["cap"], found["difference"]) == pytest.approx((90.1, 0))
    assert (found["value"], found["uncapped"]) == pytest.approx(
        ((90 * 91 / 2 + 901) / 1e4, (4950 + 1e6) / 1e4)
    )
    assert "uncapped 100.50" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guardrails": "crashs"}, 'Did you mean "crashes"'),
        ({"by": "crashs"}, 'Did you mean "crashes"'),
        ({"where": {"crashes": "perhaps"}}, "No player has"),
        ({"settings": {"report.caps.retained": 0.9}}, "is a share"),
        (
            {"settings": {"report.lower_is_better": "retained", "report.higher_is_better": "retained"}},
            "in one",
        ),
        ({"settings": {"report.earlier_weights": [{"until": START, "weights": {"b": 1}}]}}, "needs the time"),
    ],
)
def test_what_the_user_can_mend(options, message):
    with pytest.raises(PlaywiseError, match=message):
        report(crashing(100), metrics="retained", **options)
