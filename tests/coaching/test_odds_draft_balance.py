"""`odds`, `draft` and `balance`, on a game whose truth is known."""

import io

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import playwise
from tests.coaching.arena import HEROES, WORTH, arena, line_up

RED = {"p0": "Tank B", "p1": "Healer B", "p2": "Striker B"}
BLUE = {"p3": "Tank C", "p4": "Healer C", "p5": "Striker C"}


@pytest.fixture(scope="module")
def matches():
    return arena()


def red_chances(matches, *upcoming):
    odds = playwise.odds(matches, pl.concat(upcoming))
    assert odds.group_by("match_id").agg(pl.sum("p_win"))["p_win"].to_list() == pytest.approx(
        [1] * len(upcoming)
    )
    return odds.filter(team="red")["p_win"].to_list()


def test_odds_follow_the_picks_and_not_the_order_of_rows(matches):
    plain = line_up("plain", RED, BLUE)
    turned = plain.reverse().with_columns(match_id=pl.lit("turned"))
    usual, strong, again = red_chances(
        matches, plain, line_up("strong", RED | {"p0": "tank a"}, BLUE), turned
    )
    assert logit(strong) - logit(usual) == pytest.approx(0.6, abs=0.2)
    assert again == pytest.approx(usual)


def test_later_matches_are_predicted_about_as_often_as_they_are_won(matches):
    later = matches.tail(6000)
    odds = playwise.odds(matches.head(12000), later.drop("win"))
    sides = odds.join(later.unique(["match_id", "team"]), on=["match_id", "team"]).filter(
        pl.col("p_win") > 0.6
    )
    assert sides.height > 400
    assert sides["win"].mean() == pytest.approx(sides["p_win"].mean(), abs=0.04)


def test_results_in_the_upcoming_table_change_nothing(matches):
    scored = matches.with_columns(
        kills=pl.col("win") * 9, deaths=1, gold=pl.col("win") * 100 + pl.int_range(pl.len()) % 7
    )
    earlier, later = scored.head(3000), scored.tail(60)
    assert playwise.odds(earlier, later).equals(
        playwise.odds(earlier, later.drop("win", "kills", "deaths", "gold"))
    )


def test_a_number_that_the_upcoming_matches_have_is_used(matches):
    edge = pl.col("win") + pl.Series(np.random.default_rng(0).normal(0, 3, matches.height))
    upcoming = line_up("m", RED, BLUE)
    rested, tired = (
        upcoming.with_columns(match_id=pl.lit(str(n)), REST=n * (pl.col("team") == "red")) for n in (3, -3)
    )
    high, low = red_chances(matches.with_columns(rest=edge), rested, tired)
    assert high > low + 0.2


def test_unknown_players_and_picks_count_as_average_with_the_nearest_names(matches, caplog):
    new = line_up(
        "new", {"a": "Tank B", "b": "?!", "pp7": "Strker A"}, {"c": "Tank B", "d": "Nobody", "e": None}
    )
    assert red_chances(matches, new) == pytest.approx([0.5])
    assert '"pp7" (nearest: p7' in caplog.text
    assert '"Strker A" (nearest: Striker A' in caplog.text


def test_three_sides_share_one_win_and_a_lone_side_meets_an_average_one(duels, caplog):
    earlier = duels([("ab", "cd", "ef")] * 30)
    three = playwise.odds(earlier, earlier.head(6).drop("win"))["p_win"]
    assert three.sum() == pytest.approx(1)
    assert three[0] > 0.6
    assert playwise.odds(earlier, earlier.head(2).drop("win"))["p_win"][0] > 0.6
    assert "with one side" in caplog.text


def test_matches_without_any_winner_give_even_odds(duels):
    earlier = duels([("ab", "cd")] * 3).with_columns(win=False, weapon=pl.Series(["Axe", "Bow"] * 6))
    assert playwise.odds(earlier, earlier.head(4).drop("win"))["p_win"].to_list() == [0.5, 0.5]
    assert playwise.balance(earlier)["win_rate"].to_list() == [None, None]
    assert playwise.coach(earlier, player="a").player.form.matches == 0


def test_the_odds_command_prints_rows_writes_a_page_and_names_a_bad_row(cli, matches, tmp_path):
    matches.head(600).write_csv(earlier := tmp_path / "m.csv")
    upcoming = line_up("<b>final</b>", RED, BLUE)
    upcoming.write_csv(tmp_path / "u.csv")
    run = cli(
        "odds", earlier, "--upcoming", tmp_path / "u.csv", "--format", "json", "--out", tmp_path / "o.html"
    )
    assert [list(row) for row in run.json()] == [["match_id", "team", "p_win"]] * 2
    page = (tmp_path / "o.html").read_text()
    assert ("&lt;b&gt;final" in page, "p0 (Tank B)" in page, "<b>" in page) == (True, True, False)
    pl.concat([upcoming, upcoming.head(1)]).write_csv(tmp_path / "u.csv")
    run = cli("odds", earlier, "--upcoming", tmp_path / "u.csv")
    assert run.code == 2
    assert "u.csv, row 8: the player is in this match already" in run.err


def test_a_draft_ranks_what_is_left_in_the_players_role(matches):
    picks = playwise.draft(matches, player="p0", allies="Healer A", enemies=["Tank C"], banned=["tank d"])
    assert picks.columns == ["rank", "choice", "p_win", "gain", "low", "high", "matches"]
    assert set(picks["choice"]) == {"Tank A", "Tank B", "Tank E", "Tank F"}
    assert (picks["rank"].to_list(), picks["choice"][0]) == ([1, 2, 3, 4], "Tank A")
    assert logit(picks["p_win"][0]) - logit(picks["p_win"][1:].mean()) == pytest.approx(0.6, abs=0.2)
    assert (picks["p_win"] - picks["gain"]).std() < 1e-9
    assert ((picks["low"] <= picks["gain"]) & (picks["gain"] <= picks["high"])).all()
    played = matches.filter(player_id="p0")["class"].to_list()
    assert picks["matches"].to_list() == [played.count(hero) for hero in picks["choice"]]


def test_a_draft_for_a_stranger_in_a_given_role(cli, matches, tmp_path):
    matches.write_csv(tmp_path / "m.csv")
    options = ("--where", "position=striker", "--where", "map=Dock", "--enemy", "Tank Z", "--format", "csv")
    run = cli("draft", tmp_path / "m.csv", "--player", "nobody", *options, "--out", tmp_path / "d.html")
    picks = pl.read_csv(io.StringIO(run.out))
    assert (sorted(picks["choice"]), picks["choice"][-1]) == (HEROES[12:], "Striker F")
    assert picks["p_win"].mean() == pytest.approx(0.5, abs=0.05)
    for unknown in ('"nobody"', '"Tank Z" (nearest: Tank', '"Dock" (nearest: Docks'):
        assert unknown in run.err
    assert "Striker F" in (tmp_path / "d.html").read_text()


def test_a_draft_promises_nothing_that_failed_the_test(caplog):
    picks = playwise.draft(arena(matches=300, worth={}), player="p0")
    assert picks["gain"].null_count() == picks.height > 0
    assert "only the model's best guess" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"banned": HEROES}, "Every class is banned or taken"),
        ({"allies": HEROES[:3]}, "at most 2 allies"),
        ({"where": {"mapp": "Docks"}}, 'Did you mean "map"'),
        ({"feature": "clas"}, 'Did you mean "class"'),
    ],
)
def test_a_faulty_draft_is_explained(options, message):
    with pytest.raises(playwise.PlaywiseError, match=message):
        playwise.draft(arena(matches=50), player="p0", **options)


def test_balance_counts_picks_and_its_intervals_hold_the_truth(matches):
    rows = playwise.balance(matches)
    counted = matches.group_by(choice="class").agg(picks=pl.len(), won=pl.mean("win"))
    rows = rows.join(counted, on="choice")
    assert rows["matches"].to_list() == rows["picks"].to_list()
    assert rows["win_rate"].to_list() == pytest.approx(rows["won"].to_list())
    assert rows["pick_rate"].to_list() == pytest.approx((rows["picks"] / 18000).to_list())
    worth = np.array([WORTH.get(name, 0) for name in rows["choice"]])
    truth = expit(worth - rows["pick_rate"].to_numpy() @ worth) - 0.5
    assert ((rows["low"].to_numpy() < truth) & (truth < rows["high"].to_numpy())).sum() >= 15  # Of 18.
    largest = rows.sort(pl.col("effect").abs()).tail(3)
    assert set(largest.filter(pl.col("low") * pl.col("high") > 0)["choice"]) == set(WORTH)


def test_balance_does_not_credit_a_hero_with_its_players_skill():
    row = playwise.balance(arena(worth={}, skill_follows="Tank B")).row(
        by_predicate=pl.col("choice") == "Tank B", named=True
    )
    assert row["win_rate"] > 0.57
    assert row["low"] < 0 < row["high"]


def test_balance_by_patch_sees_a_hero_weakened(cli, tmp_path):
    old = arena(matches=1500, worth={"Tank A": 0.9}).with_columns(patch=pl.lit("1.9"))
    new = arena(matches=1500, worth={}).with_columns(
        match_id="new " + pl.col("match_id"), patch=pl.lit("1.10")
    )
    pl.concat([old, new]).write_csv(tmp_path / "m.csv")
    run = cli(
        "balance", tmp_path / "m.csv", "--by", "Patch", "--format", "json", "--out", tmp_path / "b.html"
    )
    before, after = (row for row in run.json() if row["choice"] == "Tank A")
    assert (before["patch"], after["patch"]) == ("1.9", "1.10")
    assert after["low"] < 0 < after["high"] < before["low"]
    assert "class: patch 1.10" in (tmp_path / "b.html").read_text()


@pytest.mark.parametrize(("by", "message"), [("mapp", 'Did you mean "map"'), ("match_id", "into 300 groups")])
def test_a_faulty_split_is_explained(by, message):
    with pytest.raises(playwise.PlaywiseError, match=message):
        playwise.balance(arena(matches=300), by=by)


def test_without_any_choice_there_is_nothing_to_balance(duels):
    with pytest.raises(playwise.PlaywiseError, match="--map class=COLUMN"):
        playwise.balance(duels([("ab", "cd")]))
