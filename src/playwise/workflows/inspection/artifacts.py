"""What Playwise itself writes or is set by: models, database exports, settings and game files."""

import shlex
from pathlib import Path

from playwise.config.settings import Settings, load_settings
from playwise.core.saved_folder import MANIFEST, load_folder
from playwise.core.settings import read_toml
from playwise.quests.model_folder import VERSION
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.game_file import load_game
from playwise.workflows.inspection.inputs import argument
from playwise.workflows.inspection.result import Inspection, Use


def examine_artifact(path: Path, inspection: Inspection) -> bool:
    """Whether `path` is one of these."""
    manifest = (path / MANIFEST).read_bytes() if (path / MANIFEST).is_file() else b""
    if b"playwise-model" in manifest:
        _examine_model(path, inspection)
    elif b"playwise-export" in manifest:
        _examine_export(path, inspection)
    elif path.suffix.lower() == ".toml" and path.is_file():
        _examine_toml(path, inspection)
    return inspection.kind != "unknown"


def _examine_model(folder: Path, inspection: Inspection) -> None:
    inspection.kind = "model"
    saved = load_folder(folder, newest_version=VERSION)
    summary = saved.facts["origin"].get("summary", {})
    inspection.format = {"type": "folder", "model": saved.facts["model"], "version": str(saved.version)}
    inspection.fields = saved.facts["origin"].get("columns", {})
    inspection.roles = dict.fromkeys(saved.facts["aspects"], "aspect")
    inspection.counts = {name: summary[name] for name in ("rows", "players", "quests") if name in summary}
    inspection.uses.append(Use("recommend", True))
    inspection.next = shlex.join(["playwise", "recommend", argument(folder), "--all"])


def _examine_export(folder: Path, inspection: Inspection) -> None:
    from playwise.store import export_folder

    inspection.kind, inspection.format = "database export", {"type": "folder"}
    inspection.counts = {name: table.height for name, table in export_folder.load(folder).tables.items()}
    inspection.uses.append(Use("import", True))
    inspection.next = shlex.join(["playwise", "import", argument(folder)])


def _examine_toml(path: Path, inspection: Inspection) -> None:
    inspection.kind, inspection.format = "settings", {"type": "TOML"}
    keys = {name.casefold() for name in read_toml(path)}
    if len(keys.intersection(GameSpec.model_fields)) > len(keys.intersection(Settings.model_fields)):
        inspection.kind = "game file"
        inspection.counts["profiles"] = len(load_game(path).profiles)
        inspection.uses.append(Use("coach", True, "Beside a match table, as --game FILE."))
    else:
        load_settings(path, None)
        inspection.uses.append(Use("any command", True, "As --config FILE."))
