"""One simulated game gives the same from each maker's export as from its plain log."""

import gzip
from pathlib import Path
from random import Random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import playwise
from tests.telemetry.exports import USUAL_FILES, VENDORS, events_of, text_of

ATTEMPT = ["player_id", "quest_id", "time", "outcome", "player_level", "arm", "accuracy", "completion_time"]


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    folder = tmp_path_factory.mktemp("game")
    log = playwise.simulate(out=folder, players=20, models=["random", "popular"]).files["log"]
    # One more login, so that the log does not end too soon after its last abandon to tell.
    rows = pl.read_csv(log, infer_schema=False)
    last = rows.filter(type="activity").tail(1).with_columns(event_id=pl.lit("last"))
    later = pl.lit(rows["time"].max()).str.to_datetime(time_zone="UTC") + pl.duration(hours=2)
    pl.concat([rows, last.with_columns(time=later.dt.strftime("%Y-%m-%dT%H:%M:%SZ"))]).write_csv(log)
    return log


def results(log, folder):
    """What `fit`, `evaluate`, `report` and `import` make of a log."""
    model = playwise.fit(log, model="popular")
    (scores,) = playwise.evaluate(log, models="popular").to_dict()["models"]
    playwise.import_data(log, db=folder / "game.db")
    playwise.export_data(db=folder / "game.db", out=folder / "stored")
    stored = folder / "stored" / "plays.parquet"
    return {
        "fit": model.to_dict() | {"skipped": None},
        "evaluate": {name: value for name, value in scores["metrics"].items() if "seconds" not in name},
        "report": playwise.report(log).to_dict(),
        "report of import": playwise.report(stored).to_dict(),
        "import": pl.read_parquet(stored).filter(type="attempt").select(ATTEMPT).sort(ATTEMPT).rows(),
    }


@pytest.fixture(scope="module")
def expected(game, tmp_path_factory):
    found = results(game, tmp_path_factory.mktemp("plain"))
    rows = pl.read_csv(game).filter(type="attempt")
    assert found["fit"]["outcomes"] == dict(rows["outcome"].value_counts().iter_rows())
    assert min(found["fit"]["outcomes"].values()) > 20
    assert all(0 < arm["metrics"]["d1"]["value"] < 1 for arm in found["report"]["arms"])
    return found


@pytest.mark.parametrize("vendor", VENDORS)
def test_an_export_gives_what_the_plain_log_gives(vendor, game, expected, tmp_path, file):
    events, random = events_of(game), Random(0)
    shards = [[], [], [], []]
    for event in events + random.sample(events, 50):
        random.choice(shards).append(event)
    texts, suffix = [text_of(vendor, shard).encode() for shard in shards], USUAL_FILES[vendor]
    file(texts[0], f"export/day=2/events.{suffix}")
    file(gzip.compress(texts[1]), f"export/day=1/events.{suffix}.gz")
    file(gzip.compress(texts[2]), "export/day=1/hour=7/events.gz")
    file(texts[3], "export/events-000000000003")
    for stray in ("_SUCCESS", ".DS_Store", "day=1/README.txt", "manifest.json"):
        file('{"files": 4}', f"export/{stray}")
    file("", f"export/day=3/events.{suffix}")

    found = results(tmp_path / "export", tmp_path)
    for command in expected:
        assert found[command] == expected[command], command
    assert playwise.import_data(tmp_path / "export", db=tmp_path / "game.db")["events"]["accepted"] == 0


def test_the_samples_hold_one_game(read):
    samples = sorted((Path(__file__).parents[2] / "examples" / "telemetry").glob("*.*[lv]"))
    logs = [read(sample) for sample in samples]
    assert [log.format for log in logs] == [
        "Google Analytics 4",
        "GameAnalytics",
        "PlayFab",
        "Unity Analytics",
    ]
    assert logs[0].events["attempt"] >= 3
    for log in logs[1:]:
        assert_frame_equal(log.frame.select(logs[0].frame.columns), logs[0].frame)
