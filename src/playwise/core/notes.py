"""Warnings about the user's data, as values. A caller may collect them; otherwise they are logged."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Note:
    text: str
    names_file: bool = False
    """Whether the text says which file it is about."""
    level: int = logging.WARNING


_collector = ContextVar[list[Note] | None]("notes", default=None)


def emit(*notes: Note) -> None:
    """Hand notes to the innermost `collecting_notes`, or log them if there is none."""
    if (collected := _collector.get()) is not None:
        collected.extend(notes)
        return
    for note in notes:
        logger.log(note.level, "%s", note.text)


def inform(text: str) -> None:
    emit(Note(text, level=logging.INFO))


def warn(text: str, *, names_file: bool = False) -> None:
    emit(Note(text, names_file))


@contextmanager
def collecting_notes() -> Iterator[list[Note]]:
    """Keep the notes of a block, or of a decorated function, from being logged."""
    notes: list[Note] = []
    token = _collector.set(notes)
    try:
        yield notes
    finally:
        _collector.reset(token)


@contextmanager
def each_note_once() -> Iterator[None]:
    """For a reader that opens a file several times: its notes are emitted at the end, without repeats."""
    try:
        with collecting_notes() as notes:
            yield
    finally:
        emit(*dict.fromkeys(notes))
