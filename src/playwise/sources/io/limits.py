"""Sizes far above real files, past which reading stops instead of exhausting the machine."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from playwise.core.errors import PlaywiseError

LINE_BYTES = 4 * 2**20
COLUMNS = 2_000
NESTING = 32
UNPACKED_BYTES = 2 * 2**30
"""What a compressed file or a workbook may grow to. Plain files have no limit of ours."""
SHEET_CELLS = 50_000_000
SPARSE_SHEET_CELLS = 5_000_000
"""For a sheet in which fewer than one cell in a hundred is filled."""
COUNTED_ATTEMPTS = 50_000_000
"""The attempts that rows of counts may stand for."""
ATTEMPTS_IN_A_ROW = 100_000
_BYTES_PER_ATTEMPT = 1_000
"""Several times what a row takes, for the fit that follows and for the libraries' own reservations."""
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


def counted_attempts() -> int:
    """`COUNTED_ATTEMPTS`, or fewer where they would not fit. A failed allocation aborts the process."""
    if sys.platform == "win32":
        return COUNTED_ATTEMPTS
    import resource

    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    sizes += [resource.getrlimit(limit)[0] for limit in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with suppress(OSError, ValueError):
        sizes.append(int(_CONTAINER_MEMORY.read_text()))
    return min(COUNTED_ATTEMPTS, *(size // _BYTES_PER_ATTEMPT for size in sizes if size > 0))


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise PlaywiseError(
            f"{name} has more than {COLUMNS:,} columns.",
            "Give a table with a row per record, and only the columns that matter.",
        )


def check_unpacked(name: str, size: int) -> None:
    if size > UNPACKED_BYTES:
        raise PlaywiseError(
            f"{name} unpacks to more than {UNPACKED_BYTES / 2**30:g} GiB.",
            "Unpack it and give what it holds, or split it into several files.",
        )


def too_long(name: str, line: int, what: str = "line") -> PlaywiseError:
    return PlaywiseError(
        f"{name}, row {line}: the {what} is longer than {LINE_BYTES >> 20} MiB.",
        "Check that the file has a row or an event per line.",
    )


def too_deep(name: str) -> PlaywiseError:
    return PlaywiseError(
        f"{name} is nested more than {NESTING} levels deep.", "Give one flat object per row."
    )
