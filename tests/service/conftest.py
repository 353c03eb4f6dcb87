from contextlib import ExitStack

import pytest

from tests.service.harness import running
from tests.store.databases import clock, db, postgres

__all__ = ["clock", "db", "postgres"]


@pytest.fixture
def start(tmp_path):
    """Start a replica, by default on this test's own SQLite file."""
    with ExitStack() as stack:
        yield lambda db=str(tmp_path / "game.db"), **options: stack.enter_context(running(db, **options))


@pytest.fixture
def service(start):
    return start().stock()
