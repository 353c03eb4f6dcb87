"""The runner behind `make bench`, on parts that print what they are told; and the recommenders' peers."""

import subprocess
import sys
from dataclasses import replace

import pytest

import playwise
from benchmarks import __main__ as runner
from benchmarks.measure import Figure, report
from benchmarks.peers import what_follows
from playwise.quests.queries import Request
from tests.quests.games import log_of


@pytest.mark.parametrize(
    ("figure", "line"),
    [
        (Figure("speed", 3.0, "times", at_least=3), "speed: 3 times (at least 3: met)"),
        (Figure("speed", 2.5, "times", at_least=3), "speed: 2.5 times (at least 3: MISSED)"),
        (Figure("peak", 2.1, "GB", at_most=2), "peak: 2.1 GB (at most 2: MISSED)"),
        (Figure("errors", 0, at_most=0), "errors: 0 (at most 0: met)"),
        (Figure("speed", None, at_least=3), "speed: not measured (at least 3: MISSED)"),
        (Figure("speed", float("nan"), at_least=3), "speed: nan (at least 3: MISSED)"),
        (Figure("rate", 12345.6, "a second"), "rate: 12,346 a second"),
    ],
)
def test_a_reported_figure_stands_beside_its_mark(figure, line, capsys):
    report([figure])
    assert [runner.describe(each) for each in runner.read_figures(capsys.readouterr().out)] == [line]


def test_goes_on_after_a_part_fails(monkeypatch, capsys):
    scripts = {
        "benchmarks.yardstick": "print('{}'); exit(1)",
        "benchmarks.serving": "print('no figures')",
        "benchmarks.cluster": "print('{\"workers\": 2}')",
    }
    run = subprocess.run
    monkeypatch.setattr(
        subprocess,
        "run",
        lambda command, **options: run([sys.executable, "-c", scripts[command[2]]], **options),
    )
    monkeypatch.setattr(runner, "hardware", lambda: "A machine")
    monkeypatch.setattr(sys, "argv", ["bench", "yardstick", "serving", "cluster"])
    assert runner.main() == 1
    output = capsys.readouterr().out
    assert "workers: 2" in output
    assert "Parts that failed: yardstick, serving." in output


def test_a_peer_is_served_by_the_policy():
    host = playwise.fit(log_of(me="a", one="a b", two="c", three="c"), model="popular")._recommender
    peer = replace(host, scorer=what_follows(host.fit.training))
    request = Request(player_id="me", history=host.log.history("me"))
    assert [each.recommend(request)[0].quest_id for each in (host, peer)] == ["c", "b"]
