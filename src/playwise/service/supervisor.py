"""A server's other workers. The first starts them, replaces any that ends, and stops them."""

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
        self, listener: socket.socket, size: int, job: Mapping[str, Any], stopping: threading.Event
    ) -> None:
        self._listener, self._size, self._job, self._stopping = listener, size, job, stopping
        self._sockets: dict[int, socket.socket] = {}
        self._workers: dict[int, tuple[subprocess.Popen[bytes], float]] = {}

    @contextmanager
    def running(self, drain_seconds: float) -> Iterator[None]:
        with ExitStack() as stack:
            for number in range(1, self._size):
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
        """A worker's connections wait at its socket until it, or its successor, is ready."""
        for number, listener in self._sockets.items():
            if number in self._workers:
                process, started = self._workers[number]
                if (
                    process.poll() is None
                    or self._stopping.is_set()
                    or time.monotonic() < started + _RESTART_SECONDS
                ):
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
        """Tell them to finish their requests."""
        for process, _ in list(self._workers.values()):
            process.terminate()


def _sibling_socket(listener: socket.socket) -> socket.socket:
    """Linux deals connections evenly to sockets on one port. From one socket, one worker would take most."""
    if sys.platform != "linux":
        return listener.dup()
    # Set only now, so that the first bind has refused a port that another server has.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    other = socket.create_server(
        listener.getsockname(), family=listener.family, backlog=2048, reuse_port=True
    )
    other.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return other
