import json

import pytest

from benchmarks.destiny_json import items
from benchmarks.destiny_season import simulate_season
from tests.bungie.mock import KEY, Mock


@pytest.fixture(scope="session")
def season():
    return simulate_season(teams=8, matches=80, seed=1)


@pytest.fixture(scope="session")
def reports(season):
    return list(season.reports())


@pytest.fixture(scope="session")
def on_disk(reports, tmp_path_factory):
    """A folder with the season in reports.jsonl and the manifest in items.json."""
    folder = tmp_path_factory.mktemp("season")
    (folder / "reports.jsonl").write_text("".join(json.dumps(report) + "\n" for report in reports))
    (folder / "items.json").write_text(json.dumps(items()))
    return folder


@pytest.fixture
def serve(monkeypatch):
    """Start mocks, which stop with the test."""
    monkeypatch.setenv("BUNGIE_API_KEY", KEY)
    started = []

    def start(*arguments, **options):
        started.append(Mock(*arguments, **options))
        return started[-1]

    yield start
    for mock in started:
        mock.close()
