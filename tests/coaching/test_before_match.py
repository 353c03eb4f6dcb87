"""What is taken to be settled before a match, what for a result, and winners given by name."""

import logging

import numpy as np
import polars as pl
import pytest

import playwise
from playwise.sources.matches.game_file import load_game
from playwise.sources.matches.reader import read_matches
from playwise.sources.options import ReadOptions
from tests.coaching.arena import arena


@pytest.fixture(scope="module")
def matches():
    rng, frame = np.random.default_rng(0), arena(matches=600)
    player, row = pl.col("player_id").str.slice(1).cast(int), pl.int_range(pl.len())
    step = pl.when("win").then(8).otherwise(-8)
    after = player * 10 + step.cum_sum().over("player_id")
    noise = pl.Series(rng.normal(size=frame.height))
    return frame.with_columns(
        trophies=after - step,
        copas=after - step,
        mmr=after,
        level=(12 + 4 * pl.col("win") + noise).round(),
        power=player % 4 + 7,
        chair=row % 6,
        konto=player * 7919,
        revives=(5 + noise).round(),
        title=pl.when(pl.col("win") & (row % 3 == 0)).then(pl.lit("star")).otherwise(pl.lit("plain")),
        perk=pl.Series(rng.choice(["Swift", "Tough"], frame.height)),
    )


def test_standings_roles_ids_and_results_are_told_apart_and_reported(matches, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "playwise"):
        result = playwise.coach(matches, player="p0", write_game=tmp_path / "game.toml")
    game = load_game(tmp_path / "game.toml")
    assert (game.before.position, game.before.numbers) == ("position", ("trophies", "copas", "power"))
    assert [(own.category, own.rates) for own in game.profiles] == [
        ("class", ()),
        (None, ("revives",)),
        ("perk", ()),
    ]
    assert "settled before a match, and never advised on: trophies, copas, power." in caplog.text
    assert playwise.coach(matches, player="p0", game=tmp_path / "game.toml").to_dict() == result.to_dict()


def test_a_place_on_the_scoreboard_is_no_role(matches):
    place = pl.Series(np.random.default_rng(0).random(matches.height))
    ranked = matches.with_columns(position=place).with_columns(pl.col("position").rank().over("match_id"))
    assert read_matches(ranked, None, ReadOptions())[1].before.position is None


@pytest.mark.parametrize(
    ("header", "column"),
    [("winner", "team"), ("Winning Team", "team_name"), ("win", "team"), ("winner", "number")],
)
def test_a_winner_can_be_named(header, column, tmp_path):
    matches = arena(matches=40, teams=4)
    if column == "number":
        matches, column = matches.with_columns(team=(pl.col("team") == "red").cast(int)), "team"
    winner = pl.col(column).cast(str).str.to_uppercase().filter("win").first().over("match_id")
    named = matches.with_columns(winner.alias("name")).drop("win").rename({"name": header})
    named.write_csv(tmp_path / "m.csv")
    assert read_matches(tmp_path / "m.csv", None, ReadOptions())[0].matches["win"].equals(matches["win"])


def test_a_winner_who_did_not_play_is_a_bad_row_and_a_draw_is_none(duels, tmp_path):
    winners = pl.Series(["x"] * 32 + ["draw"] * 4 + ["z"] * 4)
    duels([("ab", "cd")] * 10).drop("win").with_columns(winner=winners).write_csv(tmp_path / "m.csv")
    with pytest.raises(
        playwise.PlaywiseError, match=r"m\.csv, row 38: the winner is none of the match's teams"
    ):
        playwise.coach(tmp_path / "m.csv")
    assert playwise.coach(tmp_path / "m.csv", skip_bad_rows=True).summary["matches without a winner"] == 1
