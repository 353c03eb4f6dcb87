"""Processes that the server starts, and that end when it does, however it ends."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any


def start(
    module: str, job: Mapping[str, Any], *, sockets: Sequence[int] = (), niceness: int = 0
) -> subprocess.Popen[bytes]:
    # In a group of its own, Ctrl-C reaches only the server, which then ends it in good order.
    # Not in a session of its own: Linux shares time evenly between sessions, however nice.
    command = [sys.executable, "-P", "-m", module]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, process_group=0, pass_fds=sockets)
    assert process.stdin is not None
    if niceness and hasattr(os, "setpriority"):
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + niceness)
    # Through a pipe, since anyone on the machine can read a command line and a URL may have a password.
    with suppress(BrokenPipeError):
        process.stdin.write(json.dumps(job).encode() + b"\n")
    return process


def read_job() -> Any:
    return json.loads(sys.stdin.buffer.readline() or sys.exit(1))


def exit_with_parent(tidy: Callable[[], object]) -> None:
    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)  # The pipe closes when the server ends.
        tidy()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
