"""Pins what users' programs rely on. A released line of surface.txt must never change or go.

After adding to the surface on purpose, rewrite the file with `python -m tests.test_surface`.
"""

import inspect
from pathlib import Path

import typer.main

import playwise
from playwise import client, factorize
from playwise.cli.app import build_app
from playwise.config.settings import Settings
from playwise.core.settings import setting_keys
from playwise.service.app import openapi_document

SNAPSHOT = Path(__file__).with_name("surface.txt")
PROSE = {"description", "summary", "title", "example", "examples"}


def python(name, thing):
    yield f"python {name}"
    if inspect.isclass(thing):
        for member, value in vars(thing).items():
            if inspect.isroutine(value) and (member == "__init__" or not member.startswith("_")):
                yield from python(f"{name}.{member}", getattr(thing, member))
        return
    parameters = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters, 1):
        how = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"position {place}"
        yield f"python {name}: {parameter.name}, {how}{', required' * (parameter.default is parameter.empty)}"


def commands(name, command):
    for parameter in command.params:
        yield f"command {name}: {' '.join(parameter.opts)}{', required' * parameter.required}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def http(path, part):
    """Every value of the OpenAPI document but its prose. A field that is called `title` is not prose."""
    if isinstance(part, dict):
        for key, value in part.items():
            if key not in PROSE or path.endswith(" properties"):
                yield from http(f"{path} {key}", value)
    elif isinstance(part, list):
        for value in part:
            yield from http(
                f"{path} {value['name']}" if isinstance(value, dict) and "name" in value else path, value
            )
    else:
        yield f"{path} = {part}"


def surface():
    lines = [
        line
        for module in (playwise, client, factorize)
        for name in module.__all__
        for line in python(f"{module.__name__}.{name}", getattr(module, name))
    ]
    lines += commands("playwise", typer.main.get_command(build_app()))
    lines += [f"setting {key}" for key in setting_keys(Settings)]
    document = openapi_document()
    lines += [*http("http", document["paths"]), *http("schema", document["components"]["schemas"])]
    return set(lines)


def test_the_public_surface_is_as_recorded():
    recorded, today = set(SNAPSHOT.read_text(encoding="utf-8").splitlines()), surface()
    assert sorted(recorded - today) == [], "These would break users' programs."
    assert sorted(today - recorded) == [], "These are new: record them if they are meant to last."


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(sorted(surface())) + "\n", encoding="utf-8")
