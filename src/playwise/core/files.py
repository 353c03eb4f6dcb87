"""Writing files so that an interruption leaves the previous one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from playwise.core.errors import PlaywiseError


@contextmanager
def writing(path: str | PathLike[str]) -> Iterator[None]:
    """Turn the system's refusal to write under `path` into a message."""
    try:
        yield
    except OSError as error:
        raise PlaywiseError(
            f"Cannot write {path}: {error.strerror or error}.",
            "Choose another place, or check the permissions and the free space there.",
        ) from error


@contextmanager
def written_aside(path: str | PathLike[str]) -> Iterator[Path]:
    """Give a scratch path to write, and rename it to `path` once the block has ended well."""
    target = Path(path)
    scratch = target.parent / f".{target.name}.{secrets.token_hex(4)}.partial"
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            flush_to_disk(scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: str | PathLike[str], text: str) -> None:
    with written_aside(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def flush_to_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
