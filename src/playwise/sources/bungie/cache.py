"""The folder that `fetch` fills. A report is there whole or not at all, so the files show what is done."""

import json
from pathlib import Path

import msgspec

from playwise.core.errors import NewerFormat, PlaywiseError
from playwise.core.files import write_text, writing, written_aside
from playwise.sources.bungie.manifest import CACHE
from playwise.sources.bungie.schemas import Id

STATE = "fetch.json"
FORMAT, VERSION = "playwise-destiny2-fetch", 1


class FetchState(msgspec.Struct):
    """What the reports alone do not tell."""

    absent: list[Id] = msgspec.field(default_factory=list)
    """Matches of which Bungie has no report."""
    visited: list[Id] = msgspec.field(default_factory=list)
    """The other players whose histories were looked at."""
    widened: list[Id] = msgspec.field(default_factory=list)
    """The matches chosen from those histories, which count against the budget."""


class FetchFolder:
    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise PlaywiseError(f"{path} is a file, and reports go in a folder.", "Choose another --out.")
        self.path, self.weapons = path, path / CACHE
        with writing(path):
            self.state = _state(path / STATE)
            self.ids = {file.stem for file in self.report("*").parent.glob("*.json") if file.stat().st_size}

    def prepare(self) -> None:
        """Make the folder, and clear the scratch files of a run that was killed."""
        self.save()
        with writing(self.path):
            for pattern in (f".{STATE}.*.partial", f".{CACHE}.*.partial", "reports/.*.json.*.partial"):
                for scratch in self.path.glob(pattern):
                    scratch.unlink(missing_ok=True)

    def report(self, id: str) -> Path:
        return self.path / "reports" / f"{id}.json"

    def add(self, id: str, body: bytes) -> None:
        with written_aside(self.report(id)) as scratch:
            scratch.write_bytes(body)
        self.ids.add(id)

    def save(self) -> None:
        stored = {"format": FORMAT, "version": VERSION} | msgspec.to_builtins(self.state)
        write_text(self.path / STATE, json.dumps(stored) + "\n")


def _state(path: Path) -> FetchState:
    if not path.exists():
        return FetchState()
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] == FORMAT:
            if stored["version"] > VERSION:
                raise NewerFormat(path, stored["version"], VERSION)
            return msgspec.convert(stored, FetchState)
    except (ValueError, KeyError, TypeError, msgspec.ValidationError):
        pass
    raise PlaywiseError(
        f"{path} is damaged, or is not Playwise's.",
        "Choose another --out, or remove the file: the reports are kept, and --widen counts from zero.",
    )
