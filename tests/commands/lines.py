"""Checks a line of shell against the real command line, without running it."""

import shlex
from functools import cache
from itertools import takewhile

import typer.main

from playwise.cli.app import build_app
from playwise.cli.options import parse_map, parse_set
from playwise.config.settings import load_settings
from playwise.quests.models.registry import MODELS

SHELL = {">", ">>", "2>", "|", "&", "&&", ";", "#"}


@cache
def root():
    return typer.main.get_command(build_app())


def leaves(name="playwise", command=None):
    """Every command that does work, by its full name."""
    command = command or root()
    if not hasattr(command, "commands"):
        return {name: command}
    return {
        full: leaf
        for word, inner in command.commands.items()
        for full, leaf in leaves(f"{name} {word}", inner).items()
    }


def parse(line):
    """The full name of the command that `line` runs. Raises if a flag, setting or model is unknown."""
    name, *words = takewhile(lambda word: word not in SHELL, shlex.split(line))
    command = root()
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        name, command = f"{name} {words[0]}", command.commands[words.pop(0)]
    if words in (["--help"], ["--version"]):
        return name
    context = command.make_context(name, words)
    given = {option.opts[0]: context.params[option.name] for option in command.params}
    load_settings(None, parse_set(given.get("--set")))
    parse_map(given.get("--map"))
    # The judge's --model is a folder, not a name.
    models = () if name == "playwise judge" else given.get("--model") or ()
    if unknown := set([models] if isinstance(models, str) else models) - {*MODELS, "passthrough", "auto"}:
        raise KeyError(unknown)
    return name
