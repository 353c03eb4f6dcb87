import shlex
import shutil
from pathlib import Path

import pytest

from tests.sources.conftest import file, refusal
from tests.telemetry.conftest import read

__all__ = ["file", "read", "refusal"]


@pytest.fixture
def case(cli, tmp_path, monkeypatch):
    """Run a command line in a copy of one folder of `inputs`, whose invented files mimic real ones."""

    def run(folder, line, json=True):
        shutil.copytree(Path(__file__).with_name("inputs") / folder, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)
        return cli(*shlex.split(line.removeprefix("playwise ")), *(["--format", "json"] if json else []))

    return run
