"""Both methods on a real season of the Call of Duty World League."""

import polars as pl
import pytest

from playwise.api.coach import coach

QUICK = {"coach.clusters.most": 5}


@pytest.mark.parametrize("method", ["evidence", "paper"])
def test_the_season_has_its_known_size_and_quirks(shared_data, method):
    result = coach(shared_data / "cwl-wwii", game="cwl", method=method, settings=QUICK)
    assert (result.matches, result.players, len(result.teams)) == (2881, 166, 76)
    assert result.summary["matches without a winner"] == 3
    assert sum(result.rosters_by_matches.values()) == 83
    assert [profile.name for profile in result.profiles] == ["class", "weapons", "style"]
    for team in result.teams if method == "paper" else ():
        measure = team.goal.replace("-", "_")
        has_better = any(getattr(peer, measure) > getattr(team, measure) for peer in team.similar)
        assert bool(team.advice) == has_better
        assert {item.kind for item in team.advice} == {pairing.kind for pairing in team.counterparts}


@pytest.mark.parametrize("class_column", ["fave rig", "fave specialist"])
def test_a_file_alone_works_with_any_seasons_class_column(shared_data, tmp_path, class_column):
    frame = pl.read_csv(min((shared_data / "cwl-wwii" / "events").glob("*.csv")), infer_schema=False)
    kept = "match id,end time,mode,map,team,player,win?,kills,deaths,assists,headshots,fave weapon"
    frame.select(*kept.split(","), pl.col("fave division").alias(class_column)).write_csv(
        tmp_path / "one.csv"
    )
    result = coach(tmp_path / "one.csv", game="cwl", method="paper", settings=QUICK)
    assert result.matches == frame["match id"].n_unique()
    assert [profile.name for profile in result.profiles] == ["class", "weapons", "style"]
    targets = {item.target for team in result.teams for item in team.advice if item.kind == "loadout"}
    assert len(targets) > 1
    assert targets <= set(frame["fave weapon"])
