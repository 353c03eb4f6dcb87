"""`playwise.client` against a real server."""

import pickle
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import numpy as np
import pytest

from benchmarks.crash import query
from benchmarks.replicas_rig import free_port, until
from playwise import PlaywiseError
from playwise.client import Client, ServiceError, connection
from playwise.service import limits
from tests.service.harness import QUESTS


@pytest.fixture
def waits(monkeypatch):
    """The client's waits between tries, which are then skipped."""
    asked = []
    monkeypatch.setattr(connection, "backoff", lambda failures, at_least: asked.append(at_least) or 0)
    return asked


def stored(service):
    return [quest for (quest,) in query(service.db, "SELECT quest_id FROM events ORDER BY seq")]


def test_the_client_needs_only_httpx():
    script = "import sys, httpx; old = {*sys.modules}; import playwise.client; print(*{*sys.modules} - old)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert {name.partition(".")[0] for name in run.stdout.split()} - sys.stdlib_module_names == {"playwise"}


def test_a_round_of_play(start):
    service = start()
    with Client(
        service.url, service.key("server")["secret"] + "\n", batch_size=10, flush_seconds=None
    ) as game:
        game.put_quests(QUESTS)
        game.record("..", "q0", outcome="complete", aspects={"accuracy": np.float32(0.5)})
        assert stored(service) == []
        assert len(game.recommend("..", k=24)["quests"]) == 23
        game.add_matches(
            [{"match_id": "m", "team": "red", "player_id": "..", "win": True, "time": datetime.now(UTC)}]
        )
        with Client(service.url, game.token("..")) as own:
            assert own.player("..")["attempts"] == 1
        game.erase("..")
        with pytest.raises(ServiceError) as refused:
            game.player("..")
        assert (refused.value.status, refused.value.details[0]["field"]) == (404, "id")


def test_events_go_out_in_the_background_and_on_closing(service):
    with Client(service.url, service.admin, batch_size=2, flush_seconds=3600) as game:
        game.record("a", "q1")
        game.record("a", "q2")
        until(lambda: stored(service), "the batch")
        game.record("a", "q3")
    assert stored(service) == ["q1", "q2", "q3"]
    with pytest.raises(PlaywiseError, match="closed"):
        game.record("a", "q4")
    with pytest.raises(PlaywiseError, match="closed"):
        game.recommend("a")


def test_a_lost_reply_and_an_outage_double_nothing(service, waits, monkeypatch):
    send, troubles = httpx.Client.send, ["lost", "busy", "proxy"]

    def flaky(self, request, **options):
        trouble = troubles.pop(0) if troubles else None
        if trouble in ("busy", "proxy"):
            return (
                httpx.Response(503, headers={"Retry-After": "7"})
                if trouble == "busy"
                else httpx.Response(502, text="<html>")
            )
        reply = send(self, request, **options)
        if trouble == "lost":
            raise httpx.ReadTimeout("lost")
        return reply

    monkeypatch.setattr(httpx.Client, "send", flaky)
    with Client(service.url, service.admin, flush_seconds=None) as game:
        game.record("a", "q1")
    assert (stored(service), waits) == (["q1"], [0, 7, 0])


def test_bad_events_are_handed_back_and_hold_up_no_others(service, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 1000)
    refused = {}
    options = {
        "flush_seconds": None,
        "on_refused": lambda event, why: refused.update({event["quest_id"]: why}),
    }
    with Client(service.url, service.admin, **options) as game:
        for n in range(12):
            game.record(
                "\ud800" if n == 9 else "a",
                f"q{n}",
                outcome="tied" if n == 2 else None,
                context={"note": "x" * 1000 * (n == 5)},
            )
        with pytest.raises(PlaywiseError, match="cannot be sent"):
            game.record("a", "q1", player_level=float("nan"))
    assert stored(service) == [f"q{n}" for n in range(12) if n not in (2, 5, 9)]
    assert (list(refused), refused["q2"].startswith("outcome:")) == (["q2", "q5", "q9"], True)


def test_without_a_service_or_a_good_key_events_stay_queued_up_to_a_limit(service, waits):
    for url, status in ((f"http://127.0.0.1:{free_port()}", None), (service.url, 401)):
        game = Client(url, "wrong", flush_seconds=None, max_queue=1, retries=2)
        game.record("a", "q1")
        with pytest.raises(ServiceError) as failed:
            game.flush()
        with pytest.raises(ServiceError, match="still waiting"):
            game.record("a", "q2")
        assert (failed.value.status, len(waits)) == (status, 2)


@pytest.mark.parametrize(
    ("url", "key", "options", "words"),
    [
        ("127.0.0.1:8000", "key", {}, "Write it like http://"),
        ("http://127.0.0.1:8000", None, {}, "key is missing"),
        ("http://127.0.0.1:8000", "two words", {}, "characters that no key has"),
        ("http://127.0.0.1:8000", "key", {"flush_seconds": 0}, "flush_seconds is 0"),
    ],
)
def test_a_mistake_in_the_arguments_does_not_pass_for_an_outage(url, key, options, words):
    with pytest.raises(PlaywiseError, match=words):
        Client(url, key, **options)


def test_a_proxys_welcome_page_stores_nothing_and_its_error_can_leave_a_worker_process(monkeypatch):
    monkeypatch.setattr(httpx.Client, "send", lambda *_, **__: httpx.Response(200, text="<html>"))
    game = Client("http://127.0.0.1:8000", "key", flush_seconds=None, max_queue=1)
    game.record("a", "q1")
    with pytest.raises(ServiceError, match="not the service's own") as failed:
        game.flush()
    with pytest.raises(ServiceError, match="still waiting"):
        game.record("a", "q2")
    copy = pickle.loads(pickle.dumps(failed.value))
    assert (copy.status, copy.code, str(copy)) == (200, "http", str(failed.value))
