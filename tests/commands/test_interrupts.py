"""Ctrl-C on every command that writes.

The signal is real. The process sends it to itself from inside a chosen step, so no test waits or races.
"""

import gc
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa

import playwise
from benchmarks.destiny_season import simulate_season
from playwise.simulation.league import simulate_league
from tests.bungie.mock import KEY, Mock

LOG = "player_id,quest_id,time,outcome\n" + "".join(
    f"p{player},q{(player + day) % 5},2025-01-0{day} 10:00,{'fail' if day == 2 else 'complete'}\n"
    for player in range(6)
    for day in range(1, 4)
)
MESSAGE = "Interrupted. Nothing is left half-written.\n"


def press():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plays.csv").write_text(LOG)


@pytest.fixture
def cli(cli):
    """Each run meets SIGINT as a new process would, even where the tests inherit an ignored one."""

    def run(*arguments):
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return cli(*arguments)
        finally:
            signal.signal(signal.SIGINT, before)

    return run


def contents(folder="."):
    return {str(path): path.is_dir() or path.read_bytes() for path in Path(folder).rglob("*")}


def interrupted(run):
    return (run.code, run.out, run.err[-len(MESSAGE) :]) == (130, "", MESSAGE)


def at_every_step(cli, *command, steps=("mkdir", "replace")):
    """Run `command` again and again, with Ctrl-C just after a later step each time, until it gets through."""
    for moment in count():
        calls = count()

        def then_press(real, calls=calls, moment=moment):
            def step(*arguments, **options):
                result = real(*arguments, **options)
                if Path.cwd() in Path(arguments[0]).absolute().parents and next(calls) == moment:
                    press()
                return result

            return step

        with pytest.MonkeyPatch.context() as patch:
            for name in steps:
                patch.setattr(Path, name, then_press(getattr(Path, name)))
            run = cli(*command)
        if run.code == 0:
            assert moment, "it was never interrupted"
            return
        assert interrupted(run), run.err
        assert not [path for path in contents() if "partial" in path]
        yield


def test_a_first_fit_leaves_nothing_or_a_whole_model(cli):
    left = []
    for _ in at_every_step(cli, "fit", "plays.csv", "--model", "popular", "--out", "a/model"):
        left.append(Path("a").exists() and playwise.Model.load("a/model").to_dict()["rows"])
        shutil.rmtree("a", ignore_errors=True)
    assert set(left) == {False, 18}


def test_a_second_fit_leaves_one_whole_model(cli):
    playwise.fit("plays.csv", model="random", out="model")
    left = set()
    for _ in at_every_step(cli, "fit", "plays.csv", "--model", "popular", "--out", "model"):
        left.add(playwise.Model.load("model").to_dict()["model"])
        assert len(list(Path("model").iterdir())) == 2
    assert left == {"random", "popular"}


@pytest.mark.parametrize(
    "command",
    [
        ("evaluate", "plays.csv", "--model", "popular", "--out", "page.html"),
        ("evaluate", "plays.csv", "--model", "popular", "--health", "table.csv"),
        ("recommend", "model", "--all", "--out", "table.csv"),
        ("report", "plays.csv", "--out", "page.html"),
        ("coach", "matches.csv", "--out", "page.html", "--set", "coach.clusters.most=2"),
    ],
    ids=" ".join,
)
def test_the_previous_file_stays_and_a_second_press_spares_the_clean_up(cli, monkeypatch, command):
    simulate_league(teams=8, matches_each=9, effect=0.1).matches.write_csv("matches.csv")
    playwise.fit("plays.csv", model="popular", out="model")
    for name in ("page.html", "table.csv"):
        Path(name).write_text("The previous one.")
    before, unlink = contents(), Path.unlink
    monkeypatch.setattr(os, "fsync", lambda _: press())
    monkeypatch.setattr(Path, "unlink", lambda *both, **options: press() or unlink(*both, **options))
    assert interrupted(cli(*command))
    assert contents() == before


def test_a_simulation_leaves_all_its_files_or_none(cli, monkeypatch):
    monkeypatch.setattr("playwise.workflows.simulation.retention_page", lambda report: "A simulated page.")
    command = ("simulate", "--out", "game", "--players", 1, "--model", "random", "--model", "random")
    left = set()
    for _ in at_every_step(cli, *command, "--set", "report.days=1", steps=["replace"]):
        left.add(Path("game").exists() and len(contents("game")))
        shutil.rmtree("game", ignore_errors=True)
    assert left == {False, 5}


def test_a_demo_that_is_stopped_halfway_leaves_nothing(cli, monkeypatch):
    def small(settings, *, out, **_):
        return playwise.simulate(players=1, models=["random", "random"], out=out)

    monkeypatch.setattr("playwise.workflows.demo.run_simulation", small)
    monkeypatch.setattr("playwise.workflows.demo.fit_files", lambda log, *_, **__: log.exists() and press())
    before = contents()
    assert interrupted(cli("demo"))
    assert contents() == before


def test_an_import_stores_nothing_and_can_be_repeated(cli):
    def press_at_the_last_write(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO refits"):
            press()

    sa.event.listen(sa.Engine, "after_cursor_execute", press_at_the_last_write)
    try:
        assert interrupted(cli("import", "plays.csv", "--db", "game.db"))
    finally:
        sa.event.remove(sa.Engine, "after_cursor_execute", press_at_the_last_write)
    gc.collect()  # Stands for the end of the process, which closes the interrupted statement's cursor.
    with closing(sqlite3.connect("game.db")) as database:
        assert database.execute("SELECT count(*) FROM events").fetchone() == (0,)
    assert playwise.import_data("plays.csv", db="game.db")["events"]["accepted"] == 18


def test_an_export_is_whole_or_absent(cli):
    playwise.import_data("plays.csv", db="game.db")
    left = set()
    for _ in at_every_step(cli, "export", "--db", "game.db", "--out", "backup", steps=["replace"]):
        left.add(Path("backup").exists() and pl.read_parquet("backup/plays.parquet").height)
        shutil.rmtree("backup", ignore_errors=True)
    assert left == {False, 18}


def test_recommend_prints_no_part_of_its_list(cli, monkeypatch):
    playwise.fit("plays.csv", model="popular", out="model")
    monkeypatch.setattr("playwise.workflows.recommend.BATCH", 5)
    monkeypatch.setattr("playwise.cli.console._occasional_lines", lambda: lambda _, n, __: n == 5 and press())
    assert interrupted(cli("recommend", "model", "--all", "--format", "csv"))


def test_a_fetch_keeps_whole_reports_and_resumes(cli, monkeypatch):
    monkeypatch.setenv("BUNGIE_API_KEY", KEY)
    with closing(Mock(simulate_season(teams=8, matches=80, seed=1).reports())) as mock:
        player = max(mock.histories, key=lambda id: len(mock.matches_of(id)))
        command = ("bungie", "fetch", mock.name_of(player), "--out", "matches", "--format", "json")
        command += ("--set", f"coach.bungie.api_url={mock.url}", "--set", "coach.bungie.rate=1000")
        with monkeypatch.context() as patch:
            patch.setattr(
                "playwise.cli.console._occasional_lines",
                lambda: lambda stage, done, _: "report" in stage and done == 2 and press(),
            )
            run = cli(*command)
        assert interrupted(run)
        assert "again to resume" in run.err
        kept = list(Path("matches/reports").iterdir())
        assert len(kept) >= 2
        assert all(pl.read_json(path)["ErrorCode"].item() == 1 for path in kept)
        assert cli(*command).json()["downloaded"] == len(mock.matches_of(player)) - len(kept)


PRESS = "signal.raise_signal(signal.SIGINT)"
ON_IMPORT = {
    "while the command loads": ("typer", PRESS),
    "where a library turns it into its own error": (
        "numpy",
        f"try: {PRESS}\nexcept KeyboardInterrupt: raise ImportError('initialization failed') from None",
    ),
    "in a callback, where Python would print it and carry on": (
        "numpy",
        f"class Doomed:\n def __del__(self): {PRESS}\nDoomed()\nwhile True: time.sleep(0.01)",
    ),
}


@pytest.mark.parametrize("moment", ON_IMPORT)
def test_no_traceback(moment):
    module, code = ON_IMPORT[moment]
    script = (
        "import signal, sys, time\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from playwise.cli.main import main\n"
        f"sys.addaudithook(lambda what, its: what == 'import' and its[0] == {module!r} and exec({code!r}))\n"
        "main(['fit', 'plays.csv', '--out', 'model'])"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stdout, run.stderr) == (130, "", MESSAGE)
