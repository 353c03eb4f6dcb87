"""A server of several processes."""

import json
import os
import signal
import sys
from collections import Counter
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.replicas_rig import Server, until
from tests.service.harness import QUESTS, event

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")


def worker_pids(server):
    lines = [json.loads(line) for line in server.log.read_text().splitlines() if line.startswith("{")]
    return [line["pid"] for line in lines if "worker" in line]


def mapped_models(pid):
    """The inode and path of each model file that the process has in memory."""
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {tuple(line.split()[4:]) for line in lines if "playwise-workers-" in line}


def picks_by_worker(server):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [each for family in families for each in family.samples if each.name == "playwise_picks_total"]
    picks = Counter()
    for each in samples:  # One for each source, and a worker has another until it has the model.
        picks[each.labels["worker"]] += each.value
    return picks


def ask_on_new_connections(server, count):
    body, headers = {"player_id": "p1", "k": 1}, {"Connection": "close"}
    replies = [server.http.post("/v1/recommendations", json=body, headers=headers) for _ in range(count)]
    return {(each.json()["model_version"], each.json()["quests"][0]["quest_id"]) for each in replies}


def test_workers_share_a_model_count_together_and_end_together(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    db = str(tmp_path / "game.db")
    with Server(db, tmp_path / "log", "--workers=2", "--set=service.model=popular") as server:
        server.wait()
        server.call("PUT", "/v1/quests", {"quests": QUESTS})
        server.call("POST", "/v1/events", {"events": [event("p1", "q1"), event("p2", "q2")]})
        assert server.call("POST", "/v1/refit", {"wait_seconds": 120})["status"] == "done"
        version = server.call("GET", "/v1/models")["models"][0]["version"]
        [first] = worker_pids(server)
        until(lambda: mapped_models(first) == mapped_models(server.process.pid) != set(), "one model in both")
        until(lambda: ask_on_new_connections(server, 30) == {(version, "q2")}, "both to serve it")
        offers = server.call("GET", "/v1/players/p1")["offers"]
        until(lambda: sum(picks_by_worker(server).values()) == offers, "every pick to be counted")
        assert picks_by_worker(server).keys() == {"0", "1"}

        run = cli("serve", "--db", db, "--port", server.port, "--workers", 2)
        assert (run.code, "already in use" in run.err) == (2, True)

        os.kill(first, signal.SIGKILL)
        until(lambda: not Path(f"/proc/{first}").exists(), "the worker to be gone")
        assert ask_on_new_connections(server, 30) == {(version, "q2")}
        second = worker_pids(server)[1]
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert (Path(f"/proc/{second}").exists(), list(tmp_path.glob("playwise-*"))) == (False, [])


def test_no_worker_and_no_copy_of_a_model_outlives_a_killed_server(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Server(str(tmp_path / "game.db"), tmp_path / "log", "--workers=2") as server:
        server.wait()
        assert list(tmp_path.glob("playwise-workers-*"))
        server.kill()
        until(lambda: not list(tmp_path.glob("playwise-workers-*")), "the folder to go")

        def is_closed():
            try:
                return not server.http.get("/healthz")
            except httpx.TransportError as error:
                return isinstance(error, httpx.ConnectError)

        until(is_closed, "the port to close")


def test_a_count_of_workers_that_cannot_serve_is_refused(cli, tmp_path):
    run = cli("serve", "--db", tmp_path / "game.db", "--workers", 0)
    assert (run.code, "Ask for 1" in run.err, list(tmp_path.iterdir())) == (2, True, [])
