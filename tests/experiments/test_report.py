"""Comparing arms: verdicts, bad input, the command and the page."""

import csv
import io
import re

import polars as pl
import pytest

from playwise import PlaywiseError
from playwise.api.plan import plan
from playwise.api.report import report


def table(**arms):
    """Each arm as (players who came back, players)."""
    rows = [(f"{arm}{n}", arm, n < back) for arm, (back, size) in arms.items() for n in range(size)]
    return pl.DataFrame(rows, schema=["player_id", "arm", "back"], orient="row")


def run(frame, **options):
    return report(frame, **{"metrics": "back", "control": "old"} | options).to_dict()


def codes(result):
    return {warning["code"] for warning in result["warnings"]}


def test_cookie_cats(cli, shared_data):
    result = cli(
        *(
            "report",
            shared_data / "cookie-cats" / "cookie_cats.csv",
            "--arm",
            "version",
            "--control",
            "gate_30",
        ),
        *("--metric", "retention_1", "--metric", "retention_7", "--fixed-horizon", "--format", "json"),
    ).json()
    old, new = (arm["metrics"] for arm in result["arms"])
    assert [(arm["name"], arm["players"]) for arm in result["arms"]] == [
        ("gate_30", 44_700),
        ("gate_40", 45_489),
    ]
    counts = [cell["value"] * cell["n"] for arm in (old, new) for cell in arm.values()]
    assert counts == pytest.approx([20_034, 8_502, 20_119, 8_279])
    figures = [new["retention_1"]["p"], new["retention_7"]["p"], result["split_p"]]
    assert [f"{figure:.2g}" for figure in figures] == ["0.074", "0.0016", "0.0086"]
    assert new["retention_7"]["p_adjusted"] == new["retention_7"]["p"]
    assert (result["primary_metric"], result["status"], result["warnings"]) == ("retention_1", "unknown", [])
    assert "gate_40 is worse on retention_7" in result["verdict"]


@pytest.mark.parametrize(
    ("back", "settings", "status", "words"),
    [
        (200, {}, "better", "new is better than old on back: +100.0%"),
        (40, {}, "worse", "new is worse than old on back: -60.0%"),
        (40, {"report.lower_is_better": "back"}, "better", "new is better"),
        (110, {}, "unknown", "Not known yet"),
        (100, {}, "unknown", "a lift of 10% needs about"),
        (0, {}, "worse", "new is worse than old on back: -100.0%"),
    ],
)
def test_verdicts(back, settings, status, words):
    result = run(table(old=(100, 1000), new=(back, 1000)), settings=settings)
    assert (result["status"], result["winner"]) == (status, "new" if status == "better" else None)
    assert words in result["verdict"]


def test_a_verdict_on_many_arms_names_each_kind():
    arms = {"old": 100, "good": 200, "best": 250, "bad": 30, "same": 100, "near": 110}
    result = run(table(**{name: (back, 1000) for name, back in arms.items()}))
    assert (result["status"], result["winner"]) == ("better", "best")
    assert {arm["name"]: arm["status"] for arm in result["arms"] if arm["status"] != "unknown"} == {
        "old": None,
        "good": "better",
        "best": "better",
        "bad": "worse",
    }
    assert "Not known yet for 2 arms: the best of them so far, near, is at +10.0%" in result["verdict"]


def test_the_json_has_the_documented_keys():
    result = run(table(old=(9, 50), new=(19, 50)))
    assert result.keys() >= {"control", "cutoff", "primary_metric", "verdict", "split_p", "arms"}
    assert result["arms"][1].keys() >= {"name", "players", "metrics"}
    assert (
        " ".join(result["arms"][1]["metrics"]["back"])
        == "value low high n lift lift_low lift_high p p_adjusted difference difference_low difference_high "
        "status cap uncapped uncapped_lift"
    )


def test_a_gap_that_one_look_would_call_is_not_yet_known_under_daily_looks():
    frame = table(old=(100, 1000), new=(135, 1000))
    assert [run(frame, fixed_horizon=once)["status"] for once in (True, False)] == ["better", "unknown"]


def test_the_primary_metric_pays_for_other_arms_and_not_for_other_metrics():
    frame = table(old=(100, 1000), new=(135, 1000), same=(100, 1000))
    frame = frame.with_columns(gone=~pl.col("back"), copy="back")
    result = run(frame, metrics=["back", "gone", "copy"], fixed_horizon=True)
    cells = result["arms"][1]["metrics"]
    assert cells["back"]["p_adjusted"] == 2 * cells["back"]["p"]
    assert cells["copy"]["p_adjusted"] == pytest.approx(4 * cells["copy"]["p"])
    assert (result["status"], cells["copy"]["status"]) == ("better", "unknown")


def test_the_players_still_needed_agree_with_plan():
    result = run(table(old=(100, 1000), new=(110, 1000)))
    assert result["more_players"] == pytest.approx(
        plan(baseline=0.1, lift=0.1).open_ended.players - 2000, rel=0.01
    )
    enough = run(table(old=(100, 1000), new=(101, 1000)), settings={"report.lift_worth_finding": 2})
    assert enough["more_players"] == 0


def test_a_handful_of_players_decides_nothing():
    frame = table(old=(0, 3), new=(0, 3)).with_columns(back=pl.Series([1, 2, 1, 90, 91, 92]))
    assert run(frame)["status"] == "unknown"


def test_an_uneven_split_withholds_the_verdict_unless_it_was_planned():
    frame = table(old=(300, 3000), new=(300, 1000))
    result = run(frame)
    assert (result["status"], result["winner"], codes(result)) == ("withheld", None, {"uneven_split"})
    planned = run(frame, settings={"report.weights": {"old": 75, "new": 25}})
    assert (planned["status"], planned["split_p"]) == ("better", 1)


def test_an_empty_arm_is_null_and_counts_in_the_split_check():
    result = run(
        table(old=(9, 50), new=(9, 50)), settings={"report.weights": {"old": 1, "new": 1, "lost": 1}}
    )
    lost = result["arms"][2]
    assert (lost["name"], lost["players"], lost["metrics"]["back"]["value"]) == ("lost", 0, None)
    assert codes(result) == {"empty_arm", "uneven_split"}


def test_a_missing_control_gives_no_lifts():
    result = run(table(old=(9, 50), new=(19, 50)), control="odl")
    assert [(arm["metrics"]["back"]["value"], arm["metrics"]["back"]["lift"]) for arm in result["arms"]] == [
        (0.38, None),
        (0.18, None),
    ]
    assert (result["status"], codes(result)) == ("withheld", {"missing_control"})
    assert 'Did you mean "old"?' in result["verdict"]


def test_an_unnamed_control_is_found_or_assumed_aloud():
    found, assumed = (run(table(a=(9, 50), **{name: (9, 50)}), control=None) for name in ("Control_B", "b"))
    assert (found["control"], codes(found)) == ("Control_B", set())
    assert run(table(flow=(9, 50), random=(9, 50)), control=None)["control"] == "random"
    assert (assumed["control"], codes(assumed)) == ("a", {"control_assumed"})


def test_arms_that_differ_only_in_spelling_are_named():
    assert codes(run(table(old=(9, 50), new=(9, 50), NEW=(9, 50)))) == {"similar_arms"}


def test_untidy_players_are_named_and_left_out():
    untidy = pl.DataFrame(
        [("old0", "new", True), ("new0", "new", True), ("x", None, True), ("y", "new", None)],
        schema=["player_id", "arm", "back"],
        orient="row",
    )
    result = run(pl.concat([table(old=(9, 50), new=(9, 50)), untidy]))
    assert codes(result) == {"player_in_two_arms", "repeated_rows", "players_without_arm", "blank_metric"}
    cells = [
        (arm["players"], arm["metrics"]["back"]["n"], arm["metrics"]["back"]["value"])
        for arm in result["arms"]
    ]
    assert cells == [(49, 49, 8 / 49), (51, 50, 9 / 50)]


def test_a_ratio_an_outlier_and_a_table_without_ids():
    frame = pl.DataFrame({"fails": [0, 1, 3] * 40, "tries": [1, 3, 4] * 40, "gold": [1] * 119 + [10**6]})
    result = run(frame, metrics=["fails/tries", "gold"], control=None)
    assert result["arms"][0]["metrics"]["fails/tries"]["value"] == pytest.approx(0.5)
    assert (result["verdict"], codes(result)) == (None, {"outlier"})


def test_one_experiment_of_several():
    one, two = table(old=(9, 50), new=(19, 50)), table(old=(1, 50), new=(2, 50))
    both = pl.concat([one.with_columns(experiment=pl.lit("one")), two.with_columns(experiment=pl.lit("two"))])
    assert run(both, experiment="two")["arms"] == run(two)["arms"]
    assert run(two.drop("arm"), assignments=both, experiment="two")["arms"] == run(two)["arms"]
    with pytest.raises(PlaywiseError, match="--experiment"):
        run(both)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "bakc"}, 'Did you mean "back"'),
        ({"metrics": None}, "--metric COLUMN"),
        ({"metrics": "arm"}, "not a number"),
        ({"arm": "player_id"}, "at most 100"),
        ({"columns": {"arm": ""}}, "need arms"),
        ({"arm": "arm", "assignments": "x.csv"}, "one of them"),
        ({"experiment": "x"}, "No row has an arm"),
        ({"columns": {"player_id": "arm", "arm": "arm"}}, "a row per player"),
        ({"settings": {"report.primary_metric": "d1"}}, "no metric"),
        ({"settings": {"report.weights.old": 1}}, 'no weight for the arm "new"'),
        ({"settings": {"report.timezone": "Mars"}}, "Europe/Paris"),
    ],
)
def test_what_the_user_can_mend(options, message):
    with pytest.raises(PlaywiseError, match=message):
        run(table(old=(9, 60), new=(9, 60)), **options)


@pytest.fixture
def young_log(tmp_path):
    """Three days of a test whose arms' names would be markup and a formula."""
    rows = [
        (
            f"p{n}",
            "q",
            f"2025-03-0{day} 12:00",
            "fail" if n % 5 else "complete",
            "<b>$x$" if n % 2 else "=old",
        )
        for n in range(80)
        for day in range(1, 2 + n % 3)
    ]
    path = tmp_path / "plays.csv"
    pl.DataFrame(rows, schema=["user", "quest", "time", "outcome", "bucket"], orient="row").write_csv(path)
    return path


def test_a_young_test_has_nulls_and_names_stay_text(cli, young_log, tmp_path):
    command = ("report", young_log, "--control", "=old")
    run = cli(*command, "--format", "json", "--out", tmp_path / "page.html")
    result, page = run.json(), (tmp_path / "page.html").read_text()
    assert [result["arms"][0]["metrics"][name]["value"] for name in ("d1", "d7")] == [26 / 40, None]
    assert "whose day 7 has ended" in result["verdict"]
    assert "[too_young]" in run.err
    assert "<b>" not in page
    assert "&lt;b&gt;$x$" in page
    assert re.findall(r'aria-label="(Retention|Lift)', page) == ["Retention", "Lift"]
    assert "2025-03-01</th>" in page
    assert "Simulated" not in page
    rows = list(csv.DictReader(io.StringIO(cli(*command, "--format", "csv").out)))
    assert (len(rows), rows[0]["arm"], rows[6]["value"]) == (22, "'=old", "")
    assert "65.00%" in cli(*command).out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--map", "arm="), "<h1>Retention</h1>"),
        (("--map", "time="), "rows_without_time"),
        (("--control", "nobody"), "No verdict."),
        (("--set", "report.weights={'=old'=1, '<b>$x$'=1, c=1}", "--set", "report.days=1"), "empty_arm"),
    ],
)
def test_the_page_copes_with_what_is_missing(cli, young_log, tmp_path, options, words):
    assert cli("report", young_log, *options, "--out", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert words in page
    assert not re.search(r"\b(None|nan)\b", page)
