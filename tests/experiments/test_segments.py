"""Segments, filters and covariates, against known values and tea-tasting."""

import json
import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import tea_tasting

from tests.experiments.games import START, cell, codes, flags, logins, players, run


def estimate(found):
    """The difference and its standard error, from a fixed-horizon interval."""
    return found["difference"], (found["difference_high"] - found["difference_low"]) / (2 * 1.959964)


def test_hillstrom(shared_data):
    table = pl.read_csv(shared_data / "hillstrom" / "customers.csv")
    options = {"metrics": ["spend", "visit"], "control": "No E-Mail", "fixed_horizon": True}
    plain, adjusted = run(table, by="womens", **options), run(table, covariates="history", **options)
    assert cell(plain, "spend", 0)["value"] == pytest.approx(0.652789, abs=5e-7)
    found = [estimate(cell(result, "spend", arm)) for result in (plain, adjusted) for arm in (1, 2)]
    found += [estimate(cell(segment, "visit", 2)) for segment in plain["segments"]]
    known = [(0.76983, 0.14525), (0.42441, 0.13033), (0.76744, 0.14522), (0.42270, 0.13031)]
    np.testing.assert_allclose(found, [*known, (0.01108, 0.00442), (0.07311, 0.00461)], atol=5e-6)


@pytest.mark.parametrize(
    ("metric", "covariate", "theirs"),
    [
        ("spend", None, tea_tasting.Mean("spend", use_t=False)),
        ("spend", "before", tea_tasting.Mean("spend", "before", use_t=False)),
        ("spend/sessions", None, tea_tasting.RatioOfMeans("spend", "sessions", use_t=False)),
        ("spend/sessions", "before", tea_tasting.RatioOfMeans("spend", "sessions", "before", use_t=False)),
    ],
)
def test_covariates_and_ratios_equal_tea_tastings(metric, covariate, theirs):
    rng = np.random.default_rng(0)
    in_b, before, sessions = rng.random(3000) < 0.4, rng.gamma(2, size=3000), 1.0 + rng.poisson(3, 3000)
    spend = sessions * rng.gamma(before + 0.1 * in_b)
    table = pl.DataFrame(
        {"arm": np.where(in_b, "b", "a"), "before": before, "sessions": sessions, "spend": spend}
    )
    ours = cell(
        run(table, {"weights": {"a": 3, "b": 2}}, metrics=metric, covariates=covariate, fixed_horizon=True),
        metric,
    )
    other = theirs.analyze(table, "a", "b", "arm")
    keys = ("difference", "difference_low", "difference_high", "lift", "lift_low", "lift_high", "p")
    fields = [
        f"{kind}{end}"
        for kind in ("effect_size", "rel_effect_size")
        for end in ("", "_ci_lower", "_ci_upper")
    ]
    assert [ours[key] for key in keys] == pytest.approx(
        [getattr(other, name) for name in (*fields, "pvalue")], rel=1e-6
    )


def test_several_covariates_are_one_regression():
    rng = np.random.default_rng(1)
    before, kind = rng.normal(size=2000), rng.integers(3, size=2000)
    result = 5 + before + 2.0 * (kind == 1) + rng.normal(size=2000)
    table = players(
        result=np.split(result, 2), before=np.split(before, 2), kind=np.split(np.array(list("xyz"))[kind], 2)
    )
    design = np.column_stack([np.ones(2000), before, kind == 1, kind == 2])
    residuals = result - design @ np.linalg.lstsq(design, result)[0]
    found = cell(run(table, metrics="result", covariates=["before", "kind"]), "result")
    assert found["difference"] == pytest.approx(residuals[1000:].mean() - residuals[:1000].mean())


def test_play_before_the_exposure_narrows_the_interval_by_default():
    rng = np.random.default_rng(2)
    player, day = np.nonzero(rng.random((600, 18)) < rng.random((600, 1)))
    log = pl.DataFrame({"player_id": player, "day": day}).select(
        "player_id", time=START + pl.duration(days="day")
    )
    assignments = pl.DataFrame(
        {
            "player_id": range(600),
            "arm": ["control", "b"] * 300,
            "exposed_at": START + timedelta(days=9, hours=1),
        }
    )
    adjusted, plain = (
        run(log, {"adjust": on}, assignments=assignments, fixed_horizon=True) for on in (True, False)
    )
    assert ("active_days_before" in adjusted["covariates"], plain["covariates"]) == (True, [])
    # The correlation of 10 days with 7 is 0.76, which leaves 0.64 of the error.
    ratio = estimate(cell(adjusted, "mean_retention"))[1] / estimate(cell(plain, "mean_retention"))[1]
    assert ratio == pytest.approx(0.64, abs=0.06)


def test_a_column_that_the_test_changed_is_named():
    table = players(retained=(flags(300, 1000), flags(400, 1000)), payer=(flags(100, 1000), flags(300, 1000)))
    assert codes(run(table, metrics="retained", covariates="payer")) == {"covariate_imbalance"}
    by_payer = run(table, metrics="retained", by="payer")
    assert (codes(by_payer), by_payer["interactions"]) == ({"uneven_segments"}, [])


def two_platforms(ios, web):
    """Each is the control's and the arm's returning players, of 4,000."""
    retained = [np.r_[flags(ios[arm], 4000), flags(web[arm], 4000)] for arm in (0, 1)]
    return players(retained=retained, platform=[np.repeat(["iOS", "web"], 4000)] * 2)


@pytest.mark.parametrize(
    ("ios", "web", "statuses", "differs"),
    [
        ((800, 1200), (800, 800), ["better", "unknown"], True),
        ((800, 950), (800, 880), ["better", "unknown"], False),
        ((2000, 3000), (200, 300), ["better", "better"], False),
        ((2000, 2400), (200, 600), ["better", "better"], False),
    ],
)
def test_segments_differ_only_by_a_test_of_the_interaction(ios, web, statuses, differs):
    result = run(two_platforms(ios, web), metrics="retained", by="platform")
    assert [(each["column"], each["value"]) for each in result["segments"]] == [
        ("platform", "iOS"),
        ("platform", "web"),
    ]
    assert [each["arms"][1]["status"] for each in result["segments"]] == statuses
    assert (result["interactions"][0]["differs"], "differs by platform" in result["verdict"]) == (
        differs,
        differs,
    )


def test_a_segment_is_the_value_at_exposure_and_never_a_later_one(cli, tmp_path):
    rows = [
        *[
            ("a", "2025-03-01", None, "1.9"),
            ("a", "2025-03-02", None, "1.10"),
            ("a", "2025-03-03", "x", None),
        ],
        *[("a", "2025-03-04", "x", "2.0"), ("b", "2025-03-01", "x", "1.9"), ("b", "2025-03-01", "x", "1.10")],
        *[("c", "2025-03-01", "x", None), ("c", "2025-03-02", "x", "1.9"), ("c", "2025-03-05", "x", "1.9")],
    ]
    pl.DataFrame(rows, ["player", "time", "arm", "build"], orient="row").write_csv(
        log := tmp_path / "log.csv"
    )

    def day_1(*options):
        result = cli(
            "report", log, "--by", "build", "--format", "json", "--out", tmp_path / "page.html", *options
        ).json()
        return {
            each["value"]: (each["arms"][0]["players"], cell(each, "d1", 0)["value"])
            for each in result["segments"]
        }

    assert day_1() == {"1.10": (1, 1), "1.9": (1, 0), None: (1, 1)}
    assert day_1("--map", "arm=") == {"1.9": (2, 0.5), None: (1, 1)}
    assert day_1("--where", "build=1.9", "--where", "build=1.10") == {"1.10": (1, 1), "1.9": (1, 0)}
    assert "(unknown)" in cli("report", log, "--by", "build").out
    assert "1.10" in cli("report", log, "--by", "build", "--format", "csv").out


def test_many_values_are_cut_into_quartiles_or_gathered():
    table = pl.DataFrame(
        {"result": flags(50, 100), "age": range(100), "town": [f"t{min(n, 30):02}" for n in range(100)]}
    )
    segments = [
        (each["value"], each["arms"][0]["players"])
        for each in run(table, metrics="result", by=["age", "town"])["segments"]
    ]
    assert segments[:4] == [("0 to 24", 25), ("25 to 49", 25), ("50 to 74", 25), ("75 to 99", 25)]
    assert (len(segments), segments[-2:]) == (24, [("t30", 70), ("(other)", 12)])


@pytest.mark.parametrize("planned", [None, 50])
@pytest.mark.parametrize(
    "change",
    [
        {"platform": None},
        {"time": None},
        {"arm": "control"},
        {"revenue": -1e100},
        {"exposed_at": START + timedelta(days=9000)},
    ],
)
def test_segments_cope_with_what_is_missing(change, planned, tmp_path):
    columns = {name: pl.lit(value) for name, value in change.items()}
    log = logins((0, "control", 20, 40), (0, "b", 30, 40)).with_columns(platform=pl.lit("ios"), revenue=1.0)
    log = log.with_columns(**{"exposed_at": pl.lit(START)} | columns)
    assignments = log.select("player_id", "arm", "exposed_at").drop_nulls("arm").unique()
    settings = {"days": 1, "planned_players": planned, "caps": {"revenue": 0.9}, "primary_metric": "revenue"}
    result = run(log, settings, assignments=assignments, by="platform", out=tmp_path / "page.html")
    in_segments = sum(arm["players"] for segment in result["segments"] for arm in segment["arms"])
    assert in_segments == sum(arm["players"] for arm in result["arms"])
    assert not re.search(
        r"\b(None|nan|inf)\b", json.dumps(result, allow_nan=False) + (tmp_path / "page.html").read_text()
    )
