"""Match tables, game files and options, good and bad."""

import logging
from datetime import date

import polars as pl
import pytest

from playwise import PlaywiseError
from playwise.api.coach import coach
from playwise.simulation.league import GAME
from playwise.sources.matches.game_file import find_game, game_text, load_game

NINE = [("ab", "cd")] * 9


@pytest.fixture
def game_file(tmp_path):
    def write(text):
        (tmp_path / "game.toml").write_text(text)
        return tmp_path / "game.toml"

    return write


def records(result):
    return {"".join(team.players): (team.matches, team.win_rate) for team in result.teams}


def test_odd_rows_are_handled_and_counted(duels, tmp_path):
    frame = duels(
        [*NINE, ("ab", "c"), ("ab", "cde"), ("ab", "cd")], kills="4", deaths="2", **{"class": "Scout"}
    )
    row = pl.int_range(pl.len())
    frame = frame.with_columns(
        pl.when(row == 0)
        .then(pl.lit("0"))
        .when(row == 1)
        .then(pl.lit("?"))
        .otherwise("kills")
        .alias("kills"),
        pl.when(row == 2).then(pl.lit("0")).otherwise("deaths").alias("deaths"),
        pl.when(row == 3).then(pl.lit("?")).when(row > 4).then("class").alias("class"),
        pl.col("win") & (pl.col("match_id") != "m11"),
    )
    pl.concat([frame, frame.tail(1)]).write_csv(tmp_path / "a.csv")
    frame.filter(match_id="m8").write_csv(tmp_path / "b.csv")
    result = coach(tmp_path)
    assert result.summary == {
        "matches in two files": 1,
        "duplicate rows": 5,
        "matches without a winner": 1,
        "short sides": 1,
        "oversized sides": 1,
        "rows with zero kills": 1,
        "rows with zero deaths": 1,
        "rows with a blank class": 5,
        "rows with unknown kills": 1,
    }
    assert (result.matches, result.players) == (12, 5)
    assert records(result) == {"ab": (12, 11 / 12), "cd": (10, 0)}


def test_the_learning_metric_is_taken_per_player_and_zero_deaths_count_as_one(duels):
    frame = duels(NINE[:2]).with_columns(
        kills=pl.Series([4, 6, 1, 1, 9, 3, 1, 1]),
        assists=pl.Series([2, 0, 0, 0, 2, 4, 0, 0]),
        deaths=pl.Series([0, 3, 1, 1, 1, 2, 1, 1]),
    )
    # (5 / 1 + 6 / 3) / 2 = 3.5, and then (10 / 1 + 5 / 2) / 2 = 6.25.
    assert coach(frame, team="a").teams[0].learning_rate == pytest.approx(2.75)


def test_matches_go_by_time_and_a_window_keeps_old_ones_out(duels):
    frame = duels([("ab", "cd")] * 15 + [("cd", "ab")] * 10)
    frame = frame.with_columns(time=pl.date(2025, 1, 30 - pl.col("match_id").str.slice(1).cast(int)))
    assert records(coach(frame))["ab"] == (25, 1.0)
    windowed = coach(frame, settings={"coach.since": "2025-01-14", "coach.until": date(2025, 1, 24)})
    assert records(windowed)["ab"] == (11, 9 / 11)
    assert (windowed.matches, windowed.summary) == (25, {"rows filtered out": 56})
    with pytest.raises(PlaywiseError, match="run from 2025-01-06 to 2025-01-30"):
        coach(frame, settings={"coach.since": "2026-01-01"})


@pytest.mark.parametrize("size", [2, 16])
def test_teams_have_any_size(duels, size):
    sides = [[f"{side}{number}" for number in range(size)] for side in "ab"]
    assert [len(team.players) for team in coach(duels([sides] * 9)).teams] == [size, size]


def test_two_formats_and_three_sides_are_all_teams(duels):
    result = coach(duels([("ab", "cd", "ef")] * 9 + [("ghi", "jkl")] * 9))
    assert records(result) == {"ab": (9, 1), "cd": (9, 0), "ef": (9, 0), "ghi": (9, 1), "jkl": (9, 0)}


def test_a_game_file_gives_a_key_a_compared_win_filters_rates_and_a_metric(duels, game_file):
    frame = duels([*NINE, ("cd", "ab"), ("cd", "ab")], Seconds=120)
    number = pl.col("match_id").str.slice(1).cast(int)
    frame = frame.select(
        *(pl.col("team").alias("Colour"), pl.col("player_id").alias("Who"), "Seconds"),
        Series=number // 3,
        Leg=number % 3,
        Ranked=pl.when(number < 10).then(pl.lit("Yes")).otherwise(pl.lit("No")),
        For=pl.when(number == 0).then(1).otherwise(pl.col("win") * 2),
        Against=pl.when(number == 0).then(1).otherwise(~pl.col("win") * 2),
        Saves=number * 2,
    )
    game = game_file(
        """
        match_key = ["Series", "Leg"]
        columns = { team = "Colour", player_id = "Who" }
        win = { column = "For", above = "Against" }
        learning = { numerator = { Saves = 0.5 } }
        filters = [{ column = "Ranked", op = "in", value = ["yes"] }]
        profiles = [{ name = "keeping", role = "style", rates = ["Saves"], per = "Seconds", scale = 60 }]
        """
    )
    result = coach(frame, game=game)
    assert records(result) == {"ab": (10, 0.8), "cd": (10, 0.1)}
    assert result.teams[0].learning_rate == pytest.approx(1)
    saves = result.cards["a"].traits[-1]
    assert (saves.value, saves.unit) == (pytest.approx(90 / 20), "per 60 Seconds")


def test_a_win_can_be_the_winners_name(duels, game_file):
    game = game_file('win = { column = "team", equals = "victor" }')
    assert records(coach(duels(NINE, victor="y").drop("win"), game=game)) == {"ab": (9, 0), "cd": (9, 1)}


def test_inferred_profiles_are_reported_and_their_file_gives_the_same_result(small, tmp_path, caplog):
    frame = small.matches.rename({"player_id": "Player ID"}).with_columns(score=pl.col("kills") * 100)
    frame.write_csv(matches := tmp_path / "matches.csv")
    with caplog.at_level(logging.INFO, "playwise"):
        inferred = coach(matches, method="paper", write_game=tmp_path / "game.toml")
    assert load_game(tmp_path / "game.toml").profiles[2].shares == GAME.profiles[2].shares
    assert "Inferred profiles: class (the most played class); weapons" in caplog.text
    assert "Not used: score." in caplog.text
    assert coach(matches, method="paper", game=tmp_path / "game.toml").to_dict() == inferred.to_dict()
    with pytest.raises(PlaywiseError, match="may hold your edits"):
        coach(matches, write_game=tmp_path / "game.toml")


def test_the_shipped_game_survives_writing_and_reading(game_file):
    game = load_game(find_game("cwl"))
    again = load_game(game_file(game_text(game)))
    assert again.model_dump(exclude={"profiles"}) == game.model_dump(exclude={"profiles"})
    assert [profile.weights for profile in again.profiles] == [(1.5, 2), (1, 1), (1, 1)]


def test_frames_and_shuffled_rows_agree(small, coach_league):
    expected = coach_league(small, method="paper").to_dict()
    shuffled = small.matches.sample(fraction=1, shuffle=True, seed=0)
    for matches in (small.matches.to_pandas(), shuffled):
        assert coach_league(small, matches=matches, method="paper").to_dict() == expected


def test_weapons_can_be_keyed_by_hash_and_some_be_unknown(duels):
    frame = duels(NINE)
    kills = pl.concat(
        frame.select("match_id", "player_id", weapon=pl.lit(key), kills=int(key)) for key in "1234"
    )
    weapons = pl.DataFrame(
        {"weapon": [*"123"], "name": [*"ABC"], "class": [*"RRS"], "slot": ["one", "one", "two"]}
    )
    result = coach(frame, weapon_kills=kills, weapons=weapons)
    traits = {trait.label: trait.value for trait in result.cards["a"].traits}
    assert traits == {"R": pytest.approx(0.3), "S": pytest.approx(0.3), "one": "B", "two": "C"}
    assert result.summary == {"unknown weapons": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2", "version 2, and this one reads up to 1"),
        ("team_sise = 4", 'Did you mean "team_size"'),
        ("team_size = 3", "No side has 3 players; most have 2"),
        ('columns = { playr_id = "x" }', 'Did you mean "player_id"'),
        ('profiles = [{ name = "a", role = "style" }]', "either a category, or"),
        ('filters = [{ column = "kils", op = ">", value = 1 }]', 'Did you mean "kills"'),
        ('filters = [{ column = "kills", op = ">", value = "many" }]', "does not fit"),
        ('weapons = { file = "guns.csv" }', "names guns.csv, which is neither"),
    ],
)
def test_a_faulty_game_file_is_explained(duels, game_file, text, message):
    with pytest.raises(PlaywiseError, match=message):
        coach(duels(NINE, kills=1), game=game_file(text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": "cwll"}, 'Did you mean "cwl"'),
        ({"method": "papr"}, 'Did you mean "paper"'),
        ({"team": "a", "roster": "a,b"}, "not both"),
        ({"roster": "a"}, "2 to 16 players, not 1"),
        ({"roster": "a,A"}, 'names "a" twice'),
        ({"roster": "y,z"}, "None of the roster"),
        ({"roster": "a,b\udcff"}, "not valid Unicode"),
        ({"team": "\ud800"}, "not valid Unicode"),
        ({"goal": "learning-rate"}, "which these matches do not give"),
        ({"settings": {"coach.since": "2025-01-01"}}, "have no time"),
        ({"settings": {"coach.modes": "Contrl"}}, 'Did you mean "Control"'),
        ({"settings": {"coach.clusters.count.stile": 2}}, 'Did you mean "style"'),
    ],
)
def test_a_faulty_request_is_explained(duels, options, message):
    with pytest.raises(PlaywiseError, match=message):
        coach(duels(NINE, mode="Control", assists=1), **options)


def test_a_bad_cell_is_named_with_its_row_or_skipped(duels, tmp_path):
    frame = duels(NINE).with_columns(kills=pl.when(pl.int_range(pl.len()) == 5).then(-1).otherwise(3))
    frame.write_csv(tmp_path / "m.csv")
    with pytest.raises(PlaywiseError, match=r"m\.csv, row 7: kills is below zero"):
        coach(tmp_path / "m.csv")
    assert coach(tmp_path / "m.csv", skip_bad_rows=True).summary["rows skipped: negative kills"] == 1


def test_files_that_number_different_matches_alike_are_refused(duels):
    with pytest.raises(PlaywiseError, match='use the id "m0" for different matches'):
        coach([duels(NINE), duels([("ef", "gh")] * 9)])


def test_a_free_for_all_is_refused(duels):
    with pytest.raises(PlaywiseError, match="No side has 2 to 16 players; most have 1"):
        coach(duels([("a", "b", "c")] * 9))


@pytest.mark.parametrize("backtest", [False, True])
def test_without_an_eligible_team_it_says_what_to_do(duels, caplog, backtest):
    assert coach(duels(NINE[:4], assists=1), backtest=backtest).teams == ()
    assert "the most is 4" in caplog.text


def test_the_side_is_a_name_only_if_teams_keep_it(duels):
    frame = duels([*NINE, ("cd", "ab")])
    colours = frame.with_columns(pl.col("team").replace({"x": "red", "y": "blue"}))
    assert [team.name for team in coach(colours).teams] == ["a, b", "c, d"]
    names = frame.with_columns(
        team=pl.when(pl.col("player_id") < "c").then(pl.lit("Hawks")).otherwise(pl.lit("Owls"))
    )
    assert [team.players for team in coach(names, team="hawks").teams] == [("a", "b")]


@pytest.mark.parametrize("name", ["row", "pick", "value", "use", "slot", "*", "^.*$"])
def test_another_column_may_have_any_name(duels, name):
    frame = duels(NINE, weapon="Axe", kills=2, deaths=1)
    frame = frame.with_columns(other=pl.int_range(pl.len()) % 3).rename({"other": name})
    assert records(coach(frame)) == {"ab": (9, 1), "cd": (9, 0)}


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("", {"coach.modes": "control"}),
        ('filters = [{ column = "mode", op = "==", value = "control" }]', {}),
        ('filters = [{ column = "mode", op = "starts with", value = "Con" }]', {}),
    ],
)
def test_a_filter_keeps_every_letter_case(duels, game_file, text, settings):
    frame = duels(NINE * 3).with_columns(
        mode=pl.Series(["Control", "CONTROL", "Clash"]).gather([n // 36 for n in range(108)])
    )
    assert records(coach(frame, game=game_file(text), settings=settings))["ab"] == (18, 1)


@pytest.mark.parametrize(
    ("text", "settings"),
    [("", {"coach.patches": ["1.0", "2.0"]}), ("", {"coach.modes": ["Old", "New"]}), ("team_size = 3", {})],
)
def test_the_backtest_allows_for_what_only_later_matches_have(duels, game_file, text, settings):
    early, late = duels(NINE, patch="1.0", mode="Old"), duels([("abe", "cdf")] * 9, patch="2.0", mode="New")
    frame = pl.concat([early, late.with_columns(match_id="late " + pl.col("match_id"))])
    assert coach(frame, game=game_file(text), settings=settings, backtest=True).backtest.advised == 0


@pytest.mark.parametrize("has_game", [False, True])
@pytest.mark.parametrize(
    ("mark", "due"), [(True, True), ("TRUE", True), (1, True), (0, False), (None, False)]
)
def test_matches_are_simulated_only_if_their_column_says_so(duels, game_file, tmp_path, has_game, mark, due):
    duels(NINE).with_columns(simulated=pl.lit(mark)).write_csv(tmp_path / "matches.csv")
    game = game_file("") if has_game else None
    assert coach(tmp_path / "matches.csv", game=game).simulated is due
