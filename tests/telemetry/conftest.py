import pytest

from playwise.config.settings import load_settings
from playwise.sources.tables.plays import read_plays
from tests.sources.conftest import file, refusal

__all__ = ["file", "refusal"]


@pytest.fixture
def read(file):
    """Read a path, a frame or a file's content. Keywords are settings, with `__` for the dot."""

    def plays(source, *, columns=None, skip=False, **settings):
        chosen = load_settings(None, {name.replace("__", "."): value for name, value in settings.items()})
        source = file(source, "events") if isinstance(source, str | bytes) else source
        return read_plays(source, chosen.reading(columns, skip))

    return plays
