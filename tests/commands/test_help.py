"""A command's docstring is its help: a short first line, and last `\\b`, `Examples:` and two or three."""

import pkgutil
import subprocess
import sys

import pytest

from playwise.cli import commands
from playwise.cli.app import SECTIONS
from tests.commands.lines import leaves, parse, root


@pytest.mark.parametrize("name", leaves())
def test_help_has_examples_that_parse(cli, name):
    shown = cli(*name.split()[1:], "--help").out
    examples = shown.partition("\n  Examples:\n")[2].partition("\n\n")[0].splitlines()
    assert 2 <= [parse(line) for line in examples].count(name) <= 3


@pytest.mark.parametrize(
    "line",
    [
        "playwise fitt plays.csv --out model",
        "playwise fit plays.csv",
        "playwise fit plays.csv --out model --fast",
        "playwise fit plays.csv --out model --model tensr",
        "playwise fit plays.csv --out model --set tensor.rank=3",
        "playwise fit plays.csv --out model --format xml",
        "playwise bungie fetch --out matches --widen many",
    ],
)
def test_a_wrong_example_would_be_caught(line):
    with pytest.raises(Exception, match=r"fitt|out|fast|tensr|tensor\.rank|xml|integer"):
        parse(line)


def test_the_first_help_lists_every_command(cli):
    listed = {line.split()[0] for line in cli("--help").out.splitlines() if line.startswith("  ")}
    modules = {module.name for module in pkgutil.iter_modules(commands.__path__)} - {"transfer"}
    assert {*root().commands, *modules} - listed == set(), f"Give each a place under one of {list(SECTIONS)}."


def test_help_loads_nothing_heavy():
    script = "import sys, atexit; from playwise.cli.main import main; "
    script += "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main(['fit', '--help'])"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    loaded = set(run.stderr.split())
    assert "playwise.cli.commands.serve" in loaded
    assert not loaded & {"numba", "sklearn", "numpy", "scipy", "polars", "matplotlib", "lightgbm"}
