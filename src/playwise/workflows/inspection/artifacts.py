"""What Playwise itself writes or is set by: models, database exports, settings and game files."""

import shlex
from pathlib import Path

from playwise.config.settings import Settings, load_settings
from playwise.core.saved_folder import MANIFEST, load_folder
from playwise.core.settings import read_toml
from playwise.quests.model_folder import VERSION
from playwise.sources.matches.game import GameSpec
from playwise.sources.matches.game_file import load_game
from playwise.workflows.inspection.request import argument
from playwise.workflows.inspection.result import Inspection, Use


def examine_ours(path: Path, account: Inspection) -> bool:
    """Whether `path` is one of these."""
    manifest = (path / MANIFEST).read_bytes() if (path / MANIFEST).is_file() else b""
    if b"playwise-model" in manifest:
        _examine_model(path, account)
    elif b"playwise-export" in manifest:
        _examine_export(path, account)
    elif path.suffix.lower() == ".toml" and path.is_file():
        _examine_toml(path, account)
    return account.kind != "unknown"


def _examine_model(folder: Path, account: Inspection) -> None:
    account.kind = "model"
    saved = load_folder(folder, newest_version=VERSION)
    summary = saved.facts["origin"].get("summary", {})
    account.format = {"type": "folder", "model": saved.facts["model"], "version": str(saved.version)}
    account.fields = saved.facts["origin"].get("columns", {})
    account.roles = dict.fromkeys(saved.facts["aspects"], "aspect")
    account.counts = {name: summary[name] for name in ("rows", "players", "quests") if name in summary}
    account.uses.append(Use("recommend", True))
    account.next = shlex.join(["playwise", "recommend", argument(folder), "--all"])


def _examine_export(folder: Path, account: Inspection) -> None:
    from playwise.store import archive

    account.kind, account.format = "database export", {"type": "folder"}
    account.counts = {name: table.height for name, table in archive.load(folder).tables.items()}
    account.uses.append(Use("import", True))
    account.next = shlex.join(["playwise", "import", argument(folder)])


def _examine_toml(path: Path, account: Inspection) -> None:
    account.kind, account.format = "settings", {"type": "TOML"}
    keys = {name.casefold() for name in read_toml(path)}
    if len(keys.intersection(GameSpec.model_fields)) > len(keys.intersection(Settings.model_fields)):
        account.kind = "game file"
        account.counts["profiles"] = len(load_game(path).profiles)
        account.uses.append(Use("coach", True, "Beside a match table, as --game FILE."))
    else:
        load_settings(path, None)
        account.uses.append(Use("any command", True, "As --config FILE."))
