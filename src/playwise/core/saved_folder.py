"""A saved folder: a versioned JSON manifest that names a subfolder of arrays and tables.

A save writes a new subfolder and then renames the manifest into place. That one rename is the
commit, so a reader or a crash finds the old contents or the new ones, never a mixture.
"""

import json
import re
import secrets
import shutil
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from playwise.core.errors import NewerFormat, PlaywiseError
from playwise.core.files import flush_to_disk, made_if_used, write_parquet, write_text, writing

MANIFEST = "manifest.json"
_FORMAT = "playwise-model"
_DATA_FOLDER = re.compile(r"data-[0-9a-f]{16}")
_DATA_FILE = re.compile(r"[\w.]+\.(npy|parquet)")


@dataclass(frozen=True, slots=True)
class Saved:
    version: int
    facts: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]
    tables: Mapping[str, pl.DataFrame]


class DamagedFolder(PlaywiseError):
    def __init__(self, folder: str | PathLike[str], detail: str) -> None:
        super().__init__(
            f"The model in {folder} is damaged: {detail}.", "Restore the folder from a copy, or fit it again."
        )
        self.detail = detail


def check_destination(folder: str | PathLike[str]) -> None:
    """Refuse a place where saving would overwrite something that is not a model."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise PlaywiseError(f"{folder} is a file, and a model is a folder.", "Choose another --out.")
    if (folder / MANIFEST).exists() and not _data_folders(folder):
        with writing(folder):
            is_model_manifest = _FORMAT.encode() in (folder / MANIFEST).read_bytes()
        if not is_model_manifest:
            raise PlaywiseError(f"{folder} has a {MANIFEST} that is not a model's.", "Choose another --out.")


def save_folder(folder: str | PathLike[str], saved: Saved, *, durable: bool = True) -> None:
    """`durable` syncs the data files to disk, which a temporary copy does not need."""
    folder = Path(folder)
    check_destination(folder)
    manifest = folder / MANIFEST
    data = folder / f"data-{secrets.token_hex(8)}"
    with writing(folder), made_if_used(folder):
        outdated = _data_folders(folder)
        try:
            data.mkdir()
            facts = {"format": _FORMAT, "version": saved.version, **saved.facts, "data": data.name}
            facts["files"] = _write_data(data, saved)
            if durable:
                for file in data.iterdir():
                    flush_to_disk(file)
            write_text(manifest, json.dumps(facts | {"crc32": _facts_crc32(facts)}, indent=2) + "\n")
            _remove(outdated)
        except BaseException:
            # Only the manifest can say whether Ctrl-C came before the commit or after it.
            committed = manifest.exists() and data.name.encode() in manifest.read_bytes()
            _remove(outdated if committed else [data])
            raise


def load_folder(folder: str | PathLike[str], *, newest_version: int, mapped: bool = False) -> Saved:
    """`mapped` memory-maps the arrays, so that processes share them. The files must then not change."""
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise PlaywiseError(
            f"{folder} is not a model folder: it has no {MANIFEST}."
            if folder.exists()
            else f"There is no model folder {folder}.",
            "Give the folder that `playwise fit --out` wrote, or fit again.",
        )
    try:
        facts = json.loads((folder / MANIFEST).read_text(encoding="utf-8-sig"))
        if facts["format"] != _FORMAT or facts["version"] < 1:
            raise DamagedFolder(folder, f"{MANIFEST} is not a model's")
        if facts["version"] > newest_version:
            raise NewerFormat(folder, facts["version"], newest_version)
        if facts.pop("crc32") != _facts_crc32(facts):
            raise DamagedFolder(folder, f"{MANIFEST} has changed since it was saved")
        files = [_checked(folder, facts["data"], name, crc) for name, crc in facts["files"].items()]
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedFolder(folder, f"{MANIFEST} cannot be read") from error
    return Saved(
        version=facts["version"],
        facts=facts,
        arrays={file.stem: _array(file, mapped) for file in files if file.suffix == ".npy"},
        tables={file.stem: pl.read_parquet(file.read_bytes()) for file in files if file.suffix != ".npy"},
    )


def _array(file: Path, mapped: bool) -> NDArray[Any]:
    # Copy on write, since a read-only array would make the kernels compile a second time.
    return np.asarray(np.load(file, mmap_mode="c" if mapped else None, allow_pickle=False))


def _data_folders(folder: Path) -> list[Path]:
    return [path for path in folder.glob("data-*") if _DATA_FOLDER.fullmatch(path.name)]


def _remove(folders: list[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def _write_data(data: Path, saved: Saved) -> dict[str, int]:
    for name, array in saved.arrays.items():
        np.save(data / f"{name}.npy", array, allow_pickle=False)
    for name, table in saved.tables.items():
        write_parquet(data / f"{name}.parquet", table)
    return {path.name: _crc32(path) for path in sorted(data.iterdir())}


def _checked(folder: Path, data: str, name: str, crc: int) -> Path:
    path = folder / data / name
    if not (_DATA_FOLDER.fullmatch(data) and _DATA_FILE.fullmatch(name) and path.is_file()):
        raise DamagedFolder(folder, f"{data}/{name} is missing")
    if _crc32(path) != crc:
        raise DamagedFolder(folder, f"{data}/{name} has changed since it was saved")
    return path


def _facts_crc32(facts: Mapping[str, Any]) -> int:
    """Over the values, not the bytes, so that a checkout with other line endings still opens."""
    return zlib.crc32(json.dumps(facts, sort_keys=True, allow_nan=False).encode())


def _crc32(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc
