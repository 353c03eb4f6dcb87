"""Fixtures for both databases. $PLAYWISE_TEST_POSTGRES names a server to use in place of a throwaway one."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.replicas_rig import Cluster, new_database, postgres_programs
from playwise.store.database import Database

START = datetime(2025, 3, 1, tzinfo=UTC)


class Clock:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


def need(found, what):
    """On a developer's machine a missing program skips its tests. In CI that must not pass for green."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")
    return found


@pytest.fixture(scope="session")
def postgres():
    if url := os.environ.get("PLAYWISE_TEST_POSTGRES"):
        yield url
        return
    need(postgres_programs(), "PostgreSQL")
    with Cluster(fsync=False) as cluster:
        yield cluster.url


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    """Where a new, empty database is."""
    if request.param == "sqlite":
        return str(tmp_path / "game.db")
    return new_database(request.getfixturevalue("postgres"))


@pytest.fixture
def database(db):
    with Database.open(db) as opened:
        yield opened


@pytest.fixture
def clock():
    return Clock()
