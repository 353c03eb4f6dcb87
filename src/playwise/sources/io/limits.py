"""Sizes far above real files, past which reading stops instead of exhausting the machine."""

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
