"""`playwise bungie fetch`, against a mock."""

import json

import pytest

from benchmarks.destiny_json import envelope, membership_id
from playwise import PlaywiseError
from playwise.api.bungie_fetch import bungie_fetch
from tests.bungie.handmade import entry, report
from tests.bungie.mock import KEY, error, success

FIRST = membership_id(0)


def quick(mock):
    values = {"api_url": mock.url, "rate": 10_000, "backoff": 0.001, "timeout": 5}
    return {f"coach.bungie.{key}": value for key, value in values.items()}


def flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def saved(folder):
    return {file.stem for file in (folder / "reports").iterdir()}


@pytest.fixture
def mock(serve, reports):
    return serve(reports)


@pytest.fixture
def fetch(mock, tmp_path):
    def run(names=None, *, out=tmp_path, settings=None, **options):
        names = mock.name_of(FIRST) if names is None else names
        return bungie_fetch(names, out=out, settings=quick(mock) | (settings or {}), **options)

    return run


def test_fetching_through_trouble_gives_the_advice_of_the_same_reports_on_disk(
    cli, mock, season, reports, on_disk, tmp_path
):
    players = [membership_id(player) for player in season.teams[:, 2]]
    private = membership_id(season.teams[0, 3])
    wanted = sorted(mock.matches_of(*players))
    mock.private.add(private)
    mock.faults = {
        "Search": [error(51, "PerEndpointRequestThrottleExceeded")],
        "page=1": [error(1651, "DestinyShardRelayClientTimeout", http=500), "drop"],
        "items-1": ["drop"],
        wanted[3]: ["hang"],
        wanted[9]: ["drop", error(1672, "DestinyThrottledByGameServer")],
    }
    out, settings = tmp_path / "out", quick(mock) | {"coach.bungie.timeout": 1}
    names = map(mock.name_of, (private, *players))
    run = cli("bungie", "fetch", *names, "--out", out, "--format", "json", *flags(settings))
    assert run.json() == {
        "players": 8,
        "other_players": 0,
        "downloaded": len(wanted),
        "reports": len(wanted),
        "weapons": 40,
        "skipped": {"private profiles": 1},
    }
    assert f"Skipped {mock.name_of(private)}: their match history is private" in run.err
    assert not any(mock.faults.values())
    assert not any(KEY in text for text in (run.out, run.err, *map(type(out).read_text, out.rglob("*.json"))))

    same = [own for own in reports if own["Response"]["activityDetails"]["instanceId"] in wanted]
    (tmp_path / "same.json").write_text(json.dumps(same[::-1]))
    for method in ("paper", "evidence"):
        options = (
            "--game",
            "destiny2",
            "--method",
            method,
            "--format",
            "json",
            "--set",
            "coach.clusters.most=3",
        )
        fetched = cli("coach", out, *options).json()
        assert (
            fetched
            == cli("coach", tmp_path / "same.json", "--weapons", on_disk / "items.json", *options).json()
        )
        assert len(fetched["teams"]) == 8
        assert method == "evidence" or sum(bool(team["advice"]) for team in fetched["teams"]) >= 4


def test_each_report_and_the_weapons_are_downloaded_once(mock, fetch, tmp_path):
    teammates = [FIRST, membership_id(1)]
    names, wanted = list(map(mock.name_of, teammates)), mock.matches_of(*teammates)
    assert [fetch(names).downloaded, fetch(names).downloaded] == [len(wanted), 0]
    assert (saved(tmp_path), len(mock.asked("Carnage")), len(mock.asked("items"))) == (wanted, len(wanted), 1)
    mock.items_path = "/content/items-2.json"
    fetch([])
    assert json.loads((tmp_path / "weapons.json").read_text())["source"] == mock.items_path


@pytest.mark.parametrize("stop", ["maintenance", "ctrl-c"])
def test_an_interrupted_fetch_resumes(mock, fetch, tmp_path, stop):
    wanted = sorted(mock.matches_of(FIRST))

    def interrupt(stage, done, total):
        if stop == "ctrl-c" and stage == "Downloading reports" and done == 3:
            raise KeyboardInterrupt

    mock.faults[wanted[2]] = [error(5, "SystemDisabled", http=503)] if stop == "maintenance" else []
    with pytest.raises(PlaywiseError if stop == "maintenance" else KeyboardInterrupt):
        fetch(progress=interrupt, settings={"coach.bungie.connections": 1, "coach.bungie.rate": 100})
    before = saved(tmp_path)
    assert set() < before < set(wanted)
    assert all(
        json.loads((tmp_path / "reports" / f"{id}.json").read_text()) == mock.reports[id] for id in before
    )
    (tmp_path / "reports" / f".{wanted[0]}.json.00ff00ff.partial").write_text("{")
    assert fetch().downloaded == len(wanted) - len(before)
    assert saved(tmp_path) == set(wanted)
    assert all(len(mock.asked(id)) == 1 for id in before)


def test_widening_keeps_to_its_budget_over_runs(mock, fetch, tmp_path):
    own = mock.matches_of(FIRST)
    mock.hidden_characters.add(membership_id(1))
    fetch(widen=30, out=tmp_path / "whole")
    assert len(saved(tmp_path / "whole") - own) == 30

    mock.faults[sorted(saved(tmp_path / "whole") - own)[10]] = [error(5, "SystemDisabled")]
    with pytest.raises(PlaywiseError, match="maintenance"):
        fetch(widen=30)
    fetch(widen=30)
    assert saved(tmp_path) == saved(tmp_path / "whole")
    assert [fetch(widen=30).downloaded, fetch(widen=34).downloaded] == [0, 4]


def test_limit_modes_and_dates(mock, fetch, tmp_path):
    own = sorted(mock.matches_of(FIRST))
    fetch(limit=3, out=tmp_path / "a")
    assert (saved(tmp_path / "a"), mock.asked("page=1")) == (set(own[-3:]), [])
    fetch(out=tmp_path / "b", settings={"coach.modes": "competitive"})
    assert saved(tmp_path / "b") == {
        id for id in own if mock.reports[id]["Response"]["activityDetails"]["mode"] == 37
    }
    # The season has a match every 20 minutes, so the 73rd is the first of its second day.
    fetch(out=tmp_path / "c", settings={"coach.until": "2025-01-06"})
    assert saved(tmp_path / "c") == {id for id in own if int(id) < 8_000_000_072}
    assert fetch(out=tmp_path / "d", settings={"coach.since": "2025-01-07"}).reports == len(own) - len(
        saved(tmp_path / "c")
    )


def test_competitive_matches_that_bungie_mislabels_are_fetched(mock, fetch, tmp_path):
    ranked = set(sorted(mock.matches_of(FIRST))[:4])
    for line in (line for own in mock.histories.values() for lines in own.values() for line in lines):
        playlist = 2754695317 if line["activityDetails"]["instanceId"] in ranked else 1
        labels = {"mode": 71, "modes": [5, 70, 12, 71], "directorActivityHash": playlist}
        line["activityDetails"] = line["activityDetails"] | labels
    fetch(out=tmp_path / "ranked", settings={"coach.modes": "competitive"})
    assert saved(tmp_path / "ranked") == ranked


def test_what_cannot_be_had_is_counted(mock, fetch):
    gone, stubborn = sorted(mock.matches_of(FIRST))[:2]
    del mock.reports[gone]
    mock.faults[stubborn] = ["drop"] * 7
    mock.add(envelope(report([entry(int(FIRST), name="Renamed")], id=5, modes=(5, 48))))
    assert fetch().skipped == {
        "free-for-all reports": 1,
        "matches without a report": 1,
        "requests that failed": 1,
    }
    assert fetch().downloaded == 1
    assert len(mock.asked(gone)) == 1


def test_an_outage_stops_the_run(mock, fetch):
    mock.faults["Carnage"] = [(503, b"", {})] * 1000
    with pytest.raises(PlaywiseError, match="no answer in 7 tries: HTTP 503"):
        fetch()


def test_an_id_from_the_server_cannot_name_a_path(mock, fetch, tmp_path):
    mock.faults["page=0"] = [
        success({"activities": [{"activityDetails": {"instanceId": "../x", "mode": 5}}]})
    ] * 7
    with pytest.raises(PlaywiseError, match="not what was asked for"):
        fetch()
    assert mock.asked("Carnage") == []


def test_a_name_with_a_hash_and_a_slash(serve, tmp_path):
    mock = serve([envelope(report([entry(7, name="a/b #1 ü"), entry(8, team=19)]))])
    assert bungie_fetch("a/b #1 ü#0007", out=tmp_path, settings=quick(mock)).reports == 1


@pytest.mark.parametrize(
    ("name", "key", "message"),
    [
        ("Simulated00001", KEY, "is not a Bungie name"),
        ("Nobody#12", KEY, 'no Destiny 2 player called "Nobody#0012"'),
        ("Simulated00001#1", "", "BUNGIE_API_KEY is not set"),
        ("Simulated00001#1", "secret\nwords", "characters that no key has"),
        ("Simulated00001#1", "secret", "does not accept the key"),
        ("Simulated00002#2", KEY, "None of the players' match histories"),
    ],
)
def test_what_the_user_can_mend(cli, mock, monkeypatch, tmp_path, name, key, message):
    monkeypatch.setenv("BUNGIE_API_KEY", key)
    mock.hidden_characters.add(membership_id(1))
    run = cli("bungie", "fetch", name, "--out", tmp_path, *flags(quick(mock)))
    assert (run.code, run.out) == (2, "")
    assert message in run.err
    assert "secret" not in run.err


def test_the_folders_state_has_a_version(mock, fetch, tmp_path):
    absent = min(mock.matches_of(FIRST))
    state = {
        "format": "playwise-destiny2-fetch",
        "version": 1,
        "absent": [absent],
        "visited": [],
        "widened": [],
    }
    (tmp_path / "fetch.json").write_text(json.dumps(state))
    fetch()
    assert saved(tmp_path) == mock.matches_of(FIRST) - {absent}
    for text, message in ((json.dumps(state | {"version": 2}), "newer Playwise"), ("[", "damaged")):
        (tmp_path / "fetch.json").write_text(text)
        with pytest.raises(PlaywiseError, match=message):
            fetch()
