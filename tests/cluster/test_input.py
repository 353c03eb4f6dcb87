"""Files as people have them give the same log on a cluster as on one machine, or the same refusal."""

import socket
import sys
import threading
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import polars as pl
import pytest
from distributed import SchedulerPlugin

import playwise
from playwise.cluster import connection, reading, remote_blocks, sample, shuffle
from playwise.cluster.file_batches import File, batched
from playwise.core.blocks import Local
from playwise.core.errors import PlaywiseError
from playwise.quests.data.adoption import Adoption
from playwise.quests.data.attempts import in_order
from playwise.quests.data.training import Training
from playwise.quests.settings import QuestSettings
from playwise.sources.options import InputSettings, ReadOptions
from playwise.sources.tables.plays import read_plays
from tests.cluster.logs import assert_same_data, game, in_parts, written

LOG = game(players=40, attempts=300)[0]
ROW = pl.int_range(pl.len())
DEADLINE = 60
EXPORT = Path(__file__).parents[2] / "examples" / "telemetry" / "ga4.jsonl"


def fitted_alike(address, log, **options):
    together = playwise.fit(log, model="popular", scheduler=address, **options)
    assert_same_data(together, playwise.fit(log, model="popular", **options))
    return together.to_dict()


def test_files_that_differ_in_form_and_repeat_events(address, tmp_path, caplog):
    first, second = in_parts(LOG.with_columns(event_id=ROW, tick=ROW, type=pl.lit("attempt")), 2)
    first = first.with_columns(Gold=ROW % 9, blank=None, mixed=pl.col("quest_id") % 3)
    # Five events are sent again, one of them under another player's name.
    again = first.head(5).with_columns(player_id=pl.when(ROW == 0).then(999).otherwise("player_id"))
    second = pl.concat([second, again.select(second.columns)]).with_columns(
        type=pl.when(ROW < 3).then(pl.lit("activity")).otherwise("type"),
        outcome=pl.when(ROW == 7).then(pl.lit("tied")).otherwise("outcome"),
        gold=ROW % 7,
        blank=ROW % 5,
        mixed=pl.lit("cave"),
    )
    first.write_csv(tmp_path / "a.csv")
    second.drop("agility").write_parquet(tmp_path / "b.parquet")
    assert len(batched([File.at(path) for path in sorted(tmp_path.iterdir())], 2)) == 2
    summary = fitted_alike(address, tmp_path, skip_bad_rows=True)
    assert summary["skipped"] == {"unknown outcome": 1, "repeated event_id": 5, "activity, not an attempt": 3}
    assert "b.parquet: Skipped 1 of" in caplog.text


def test_a_file_with_no_good_row_beside_one_with_one_player(address, tmp_path):
    bad = LOG.with_columns(player_id=pl.lit(None, pl.Int64))
    folder = written(tmp_path, LOG.clear(), bad, LOG.with_columns(player_id=7))
    summary = fitted_alike(address, folder, skip_bad_rows=True)
    assert (summary["players"], summary["skipped"]) == (1, {"missing player_id": 300})


def test_starts_meet_their_ends_in_other_files(address, tmp_path):
    hour, columns = 3600, ["player_id", "quest_id", "time", "type", "outcome"]
    starts = [("a", "x", 0), ("a", "y", 100), ("b", "x", 0), ("y", "x", 0), ("z", "y", 2 * hour)]
    ends = [("a", "x", 60), ("b", "x", 90), ("y", "y", 5), ("z", "x", 9)]
    rows = (
        [(*row, "start", None) for row in starts],
        [*((*row, "attempt", "complete") for row in ends), ("c", None, 2 * hour + 1, "activity", None)],
    )
    frames = (pl.DataFrame(each, columns, orient="row") for each in rows)
    folder = written(tmp_path, *(frame.with_columns(pl.col("time") + 1_700_000_000) for frame in frames))
    summary = fitted_alike(address, folder)
    assert summary["outcomes"] == {"complete": 4, "fail": 0, "abandon": 2}
    assert summary["skipped"]["start, too recent to tell"] == 1


@pytest.mark.parametrize("log", [LOG, EXPORT], ids=["frame", "export"])
def test_what_workers_cannot_read_is_read_here_and_sent(address, log, caplog):
    caplog.set_level("INFO", "playwise")
    assert fitted_alike(address, log)["players"] > 1
    assert "read here and sent" in caplog.text


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        ({"outcome": pl.when(ROW == 207).then(pl.lit("tied")).otherwise("outcome")}, {}, "1.parquet, row 58"),
        ({}, {"columns": {"time": "tiem"}}, 'no column "tiem"'),
        ({"type": pl.lit("activity")}, {}, "has no attempts"),
        ({"outcome": pl.lit("complete")}, {"model": "flow"}, "flow needs to know"),
    ],
)
def test_refusals_are_one_machines(address, tmp_path, spoil, options, cause):
    folder = written(tmp_path, *in_parts(LOG.with_columns(**spoil), 2))
    with pytest.raises(PlaywiseError, match=cause) as alone:
        playwise.fit(folder, **options)
    with pytest.raises(PlaywiseError) as together:
        playwise.fit(folder, scheduler=address, **options)
    assert str(together.value) == str(alone.value)


@pytest.mark.parametrize("cause", ["has changed since the fit began", "A worker cannot read"])
def test_a_file_that_a_worker_does_not_find_as_it_was(address, tmp_path, cause):
    path = written(tmp_path, LOG) / "part-0.parquet"
    files = [File.at(path)]
    LOG.reverse().write_parquet(path) if "changed" in cause else path.unlink()
    with pytest.raises(PlaywiseError, match=cause), connection.connected(address) as client:
        reading.read_batches(client, files, ReadOptions())


def test_a_sample_tells_the_roles_and_the_catalog_of_the_whole_log(monkeypatch):
    monkeypatch.setattr(sample, "_FIRST_VALUES", 50)
    log = game()[0].drop_nulls("time").sort("time")
    late = ROW > 2900
    log = log.with_columns(
        region_size=pl.lit(1),
        rooms=pl.when(ROW % 2 == 0).then(pl.col("quest_id") % 5),
        chests=pl.col("quest_id") % 5 + (ROW == 2000),
        combos=pl.when(late).then(ROW % 11).otherwise(0),
        outcome=pl.when(ROW > 2000).then("outcome"),
    )
    frame = read_plays(log, ReadOptions()).frame
    batches = reading.Batches(Local(frame.with_columns(ROW.alias(reading.ROW), arrived=False)), {}, {})
    blocks = shuffle.shuffle_by_player(batches, workers=3, options=ReadOptions()).attempts
    rows = sample.representative_rows(blocks)
    sampled = Training.of(rows, None, InputSettings(), QuestSettings(), adoption=blocks.sum(Adoption.of))
    full = Training.of(in_order(frame), None, InputSettings(), QuestSettings())
    few, quests, whole, catalog = sampled.log, sampled.catalog, full.log, full.catalog
    assert len(blocks) == 3
    assert rows.height < frame.height / 2
    assert few.has_outcomes
    assert few.aspects == whole.aspects
    assert {"chests", "combos", "rooms"} & set(few.aspects) == {"chests", "combos"}
    assert quests.frame.equals(catalog.frame)


def test_batches_keep_the_order_of_the_files(tmp_path):
    files = [File(tmp_path / name, size, 0) for name, size in zip("abcde", [90, 5, 5, 50, 50], strict=True)]
    assert batched(files, 2) == [files[:3], files[3:]]
    assert len(batched([replace(file, size=2**30) for file in files], 2)) == 5


def test_without_dask(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    run = cli("fit", written(tmp_path, LOG), "--out", tmp_path / "model", "--scheduler", "tcp://127.0.0.1:1")
    assert run.code == 2
    assert "playwise[cluster]" in run.err


def test_a_scheduler_that_cannot_be_reached(monkeypatch):
    monkeypatch.setattr(connection, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"http://127.0.0.1:{port}", "tcp://127.0.0.1:port"):
            with pytest.raises(PlaywiseError, match="Cannot reach a Dask scheduler at"):
                playwise.fit(LOG, scheduler=address)
    with pytest.raises(PlaywiseError, match="address is ''"):
        playwise.fit(LOG, scheduler="")


class Departure(SchedulerPlugin):
    def __init__(self):
        self.happened = threading.Event()

    def remove_worker(self, scheduler, worker, **details):
        self.happened.set()


def test_a_scheduler_without_workers_and_a_cluster_that_goes_away(monkeypatch, local_cluster):
    monkeypatch.setattr(connection, "_SECONDS_FOR_A_WORKER", 0.1)
    monkeypatch.setattr(remote_blocks, "_SECONDS_BETWEEN_CHECKS", 0.1)
    monkeypatch.setattr(remote_blocks, "_SECONDS_WITHOUT_WORKERS", 0.1)
    with local_cluster(n_workers=0, processes=False, protocol="tcp") as cluster:
        with pytest.raises(PlaywiseError, match="has no workers"):
            playwise.fit(LOG, scheduler=cluster.scheduler_address)
        cluster.scale(1)
        cluster.wait_for_workers(1, timeout=DEADLINE)

        def fit_losing(lose):
            def progress(stage, done, total):
                if stage == "Assembling the model":
                    lose()

            playwise.fit(LOG, model="popular", scheduler=cluster.scheduler_address, progress=progress)

        def lose_the_worker():
            cluster.scheduler.add_plugin(departure := Departure())
            cluster.scale(0)
            assert departure.happened.wait(DEADLINE)

        with pytest.raises(PlaywiseError, match="lost all its workers"):
            fit_losing(lose_the_worker)
        cluster.scale(1)
        cluster.wait_for_workers(1, timeout=DEADLINE)
        with pytest.raises(PlaywiseError, match="was lost"):
            fit_losing(cluster.close)


def test_workers_with_another_version(address, monkeypatch):
    theirs = metadata.version("playwise")
    monkeypatch.setattr(connection, "_versions", lambda: {"playwise": "9.9"})
    with pytest.raises(PlaywiseError, match=f"has playwise {theirs}, and this machine has 9.9"):
        playwise.fit(LOG, scheduler=address)
