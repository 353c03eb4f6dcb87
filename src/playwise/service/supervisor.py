"""Starts workers 1 and up from worker 0, restarts any that exits, and stops them at shutdown."""

import logging
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from playwise.service import subprocesses

logger = logging.getLogger(__name__)

_RESTART_SECONDS = 5


class Supervisor:
    def __init__(
        self, listener: socket.socket, workers: int, job: Mapping[str, Any], stopping: threading.Event
    ) -> None:
        self._listener, self._count, self._job, self._stopping = listener, workers, job, stopping
        self._sockets: dict[int, socket.socket] = {}
        self._workers: dict[int, tuple[subprocess.Popen[bytes], float]] = {}

    @contextmanager
    def running(self, drain_seconds: float) -> Iterator[None]:
        with ExitStack() as stack:
            for number in range(1, self._count):
                self._sockets[number] = stack.enter_context(_sibling_socket(self._listener))
            try:
                self.tick()
                yield
            finally:
                self.terminate_workers()
                for process, _ in self._workers.values():
                    with process:
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(drain_seconds)
                        process.kill()

    def tick(self) -> None:
        """Start the workers that are missing. Meanwhile their connections wait in their sockets' backlogs."""
        for number, listener in self._sockets.items():
            if number in self._workers:
                process, started = self._workers[number]
                too_soon = time.monotonic() < started + _RESTART_SECONDS
                if process.poll() is None or self._stopping.is_set() or too_soon:
                    continue
                with process:
                    logger.error("Worker %d ended with %d, and starts again.", number, process.returncode)
            job = {**self._job, "worker": number, "socket": listener.fileno()}
            process = subprocesses.start("playwise.service.worker_process", job, sockets=[listener.fileno()])
            self._workers[number] = process, time.monotonic()
            logger.info(
                "Worker %d started.", number, extra={"fields": {"worker": number, "pid": process.pid}}
            )

    def terminate_workers(self) -> None:
        """Send SIGTERM, on which a worker finishes its requests and exits."""
        for process, _ in list(self._workers.values()):
            process.terminate()


def open_listener(address: Any, family: int, *, reuse_port: bool = False) -> socket.socket:
    listener = socket.create_server(address, family=family, backlog=2048, reuse_port=reuse_port)
    # Accepted connections inherit it. With Nagle's algorithm, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _sibling_socket(listener: socket.socket) -> socket.socket:
    """Linux balances connections over SO_REUSEPORT sockets. From one socket, one worker would accept most."""
    if sys.platform != "linux":
        return listener.dup()
    # Set only now, so that the first bind has failed if another server has the port.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return open_listener(listener.getsockname(), listener.family, reuse_port=True)
