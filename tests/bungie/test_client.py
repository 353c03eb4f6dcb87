"""Pacing, retries and the key, on a clock that only sleeping moves."""

import json
import logging
from contextlib import closing

import pytest

from playwise import PlaywiseError
from playwise.config.settings import load_settings
from playwise.core.progress import silent
from playwise.sources.bungie import endpoints
from playwise.sources.bungie.client import BungieClient
from playwise.sources.bungie.settings import BungieSettings
from tests.bungie.mock import KEY, error, success

MATCH = "8000000000"


class Clock:
    now = 0.0

    def sleep(self, seconds):
        self.now += seconds


def connect(mock, clock, **settings):
    chosen = BungieSettings(api_url=mock.url, **settings)
    return closing(BungieClient(KEY, chosen, clock=lambda: clock.now, sleep=clock.sleep))


def test_requests_keep_to_the_rate(serve, reports):
    mock, clock = serve(reports[:1]), Clock()
    with connect(mock, clock) as client:
        for _ in range(21):
            endpoints.report(client, MATCH)
    assert clock.now == pytest.approx(1)


@pytest.mark.parametrize(
    ("faults", "waited"),
    [
        ([error(51, "PerEndpointRequestThrottleExceeded")] * 3, 1 + 2 + 4),
        ([error(1672, "DestinyThrottledByGameServer", wait=30, http=503)], 30),
        ([(429, b"slow down", {"Retry-After": 12})], 12),
        ([error(1688, "DestinyDirectBabelClientTimeout"), (502, b"<html>", {}), "drop"], 1 + 2 + 4),
        ([success({"activityDetails": {"instanceId": "5"}}), (200, b'{"Response": {', {})], 1 + 2),
    ],
)
def test_backing_off(serve, reports, faults, waited):
    mock, clock = serve(reports[:1]), Clock()
    mock.faults[MATCH] = list(faults)
    with connect(mock, clock) as client:
        assert MATCH.encode() in endpoints.report(client, MATCH)
    assert (clock.now, len(mock.requests)) == (pytest.approx(waited), len(faults) + 1)


def test_a_success_that_asks_for_a_pause_delays_the_next_request(serve, reports):
    mock, clock = serve(reports[:1]), Clock()
    mock.faults[MATCH] = [(200, json.dumps(reports[0] | {"ThrottleSeconds": 9}).encode(), {})]
    with connect(mock, clock) as client:
        for waited in (0, 9):
            endpoints.report(client, MATCH)
            assert clock.now == pytest.approx(waited)


def test_retries_end(serve):
    mock = serve()
    mock.faults[MATCH] = [error(36, "ThrottleLimitExceededMomentarily")] * 9
    with (
        connect(mock, Clock(), retries=2) as client,
        pytest.raises(PlaywiseError, match="3 tries: throttled"),
    ):
        endpoints.report(client, MATCH)


@pytest.mark.parametrize(
    ("file", "message"),
    [("error-invalid-key", "does not accept the key"), ("error-system-disabled", "maintenance")],
)
def test_real_errors_stop_at_once(serve, shared_data, file, message):
    mock = serve()
    mock.faults[MATCH] = [(500, (shared_data / "destiny2" / f"{file}.json").read_bytes(), {})]
    with connect(mock, Clock()) as client, pytest.raises(PlaywiseError, match=message):
        endpoints.report(client, MATCH)
    assert len(mock.requests) == 1


def test_a_real_history_page_and_a_real_report(serve, shared_data):
    mock, folder = serve(), shared_data / "destiny2"
    body = (folder / "pgcr-control-1.json").read_bytes()
    mock.faults = {
        "page=0": [(200, (folder / "history-page.json").read_bytes(), {})],
        "Carnage": [(200, body, {})],
    }
    with connect(mock, Clock()) as client:
        played = list(
            endpoints.history(client, endpoints.Account(membership_id="1", membership_type=3), "2", 5)
        )
        assert endpoints.report(client, "9000000001") == body
    assert (len(played), played[0].id) == (15, "9000000049")


def test_a_redirect_is_followed_between_the_configured_hosts_only(serve, reports):
    mock, stats, elsewhere = serve(reports[:1]), serve(), serve(reports[:1])
    path = f"/Destiny2/Stats/PostGameCarnageReport/{MATCH}/"
    stats.faults[MATCH] = [(301, b"", {"Location": own.url + path}) for own in (mock, elsewhere)]
    with connect(mock, Clock(), stats_url=stats.url) as client:
        assert MATCH.encode() in endpoints.report(client, MATCH)
        with pytest.raises(PlaywiseError, match="not one of the configured hosts"):
            endpoints.report(client, MATCH)
    assert [request.key for request in mock.requests] == [KEY]
    assert elsewhere.requests == []


def test_the_manifest_cannot_point_elsewhere_and_gets_no_key(serve):
    mock, elsewhere = serve(), serve()
    with connect(mock, Clock()) as client:
        endpoints.manifest(client, None, silent)
        mock.items_path = elsewhere.url.removeprefix("http:")
        with pytest.raises(PlaywiseError, match="not one of the configured hosts"):
            endpoints.manifest(client, None, silent)
    assert [request.key for request in mock.requests] == [KEY, None, KEY]
    assert elsewhere.requests == []


def test_a_proxy_does_not_see_an_unencrypted_key(serve, reports, monkeypatch):
    mock, proxy = serve(reports[:1]), serve()
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/Platform"))
    with connect(mock, Clock()) as client:
        endpoints.report(client, MATCH)
    assert proxy.requests == []


def test_an_echoed_key_reaches_no_message_or_log(serve, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "playwise")  # An earlier test's command may have raised it.
    mock = serve()
    mock.faults[MATCH] = [error(51, f"Slow {KEY}"), error(2101, f"Bad {KEY}")]
    with connect(mock, Clock()) as client, pytest.raises(PlaywiseError) as raised:
        endpoints.report(client, MATCH)
    assert "Slow [key]" in caplog.text
    assert KEY not in caplog.text + str(raised.value)


@pytest.mark.parametrize(
    "url", ["http://example.invalid/Platform", "example.invalid", "https://a:b@example.invalid"]
)
def test_a_host_that_would_expose_the_key_is_no_valid_setting(url):
    with pytest.raises(PlaywiseError, match="plain http is for loopback only"):
        load_settings(None, {"coach.bungie.api_url": url})
