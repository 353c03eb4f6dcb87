"""Handles Ctrl-C: the work stops, its clean-up runs, and the user sees one line and no traceback."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwise.cli.console import note

_EXIT_CODE = 130
_SECONDS_TO_CLEAN_UP = 2.0
"""People press it twice. Only a press after this long cuts the clean-up short."""
_SECONDS_TO_LEAVE_A_CALLBACK = 0.01


@contextmanager
def handling_ctrl_c() -> Iterator[None]:
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    pressed_at: float | None = None
    report_unraisable = sys.unraisablehook

    def stop(*_: object) -> None:
        nonlocal pressed_at
        if pressed_at is None or time.monotonic() - pressed_at > _SECONDS_TO_CLEAN_UP:
            pressed_at = time.monotonic()
            raise KeyboardInterrupt

    def press_again() -> None:
        nonlocal pressed_at
        pressed_at = None
        signal.raise_signal(signal.SIGINT)

    def on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        """Python swallows a KeyboardInterrupt in a finalizer or a callback from C, so send it again."""
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            timers.append(threading.Timer(_SECONDS_TO_LEAVE_A_CALLBACK, press_again))
            timers[-1].start()
        else:
            report_unraisable(unraisable)

    timers: list[threading.Timer] = []
    signal.signal(signal.SIGINT, stop)
    sys.unraisablehook = on_unraisable
    afterwards: Any = signal.default_int_handler
    try:
        yield
    except BaseException as error:
        # Any kind, since a library that is interrupted may raise an ImportError or an error of its own.
        if pressed_at is None or (isinstance(error, SystemExit) and not error.code):
            raise
        # A further press, while Python shuts down, then ends the process without a word.
        afterwards = signal.SIG_DFL
        note("Interrupted. Nothing is left half-written.")
        sys.exit(_EXIT_CODE)
    finally:
        for timer in timers:
            timer.cancel()
        sys.unraisablehook = report_unraisable
        signal.signal(signal.SIGINT, afterwards)
