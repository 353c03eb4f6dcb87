"""A newcomer's mistakes get a remedy, before any work and with nothing lost."""

import shlex
from pathlib import Path

import pytest

import playwise

LOG = "player_id,quest_id,time\n1,a,2025-01-01\n2,a,2025-01-01\n2,=b,2025-01-02\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    Path("logs/plays.csv").write_text(LOG)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("report logs/plays.csv --out logs/plays.csv", "--format csv"),
        ("coach logs/plays.csv --out logs/plays.csv", "--format csv"),
        ("evaluate logs/plays.csv --out report.pdf", "like page.html"),
        ("evaluate logs/plays.csv --out logs", "is a folder"),
        ("evaluate logs/plays.csv --out logs/plays.csv/a/page.html", "Cannot write"),
        ("evaluate logs/plays.csv --health logs/../logs/plays.csv", "among the files to read"),
        ("evaluate logs --health logs/plays.csv", "among the files to read"),
        ("evaluate other.csv --catalog logs/plays.csv --health logs/plays.csv", "among the files to read"),
        ("recommend model --all --history logs/plays.csv --out logs/plays.csv", "among the files to read"),
        ("recommend model --all --out next.xlsx", "does not end in .csv"),
        ("recommend model --all --out next.csv --format json", "> next.json"),
        ("coach logs/plays.csv --team Team 030", '--team "Team 030"'),
    ],
)
def test_a_mistake_is_refused_at_once(cli, line, remedy):
    run = cli(*shlex.split(line))
    assert (run.code, len(run.err.splitlines())) == (2, 2)
    assert remedy in run.err
    assert Path("logs/plays.csv").read_text() == LOG


def test_recommend_writes_what_it_would_print_as_csv(cli):
    playwise.fit("logs", model="popular", out="model")
    run = cli("recommend", "model", "--all", "--out", "lists/next.csv")
    assert (run.code, run.out) == (0, "")
    written = Path("lists/next.csv").read_text()
    assert "\n1,1,'=b," in written
    assert written == cli("recommend", "model", "--all", "--format", "csv").out
