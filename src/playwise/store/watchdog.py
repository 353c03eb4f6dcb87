"""Deadlines for PostgreSQL's calls, kept by the client, and a circuit breaker for a server that is silent.

A paused server keeps its sockets open and enforces no `statement_timeout`, so only the client can give up.
A slow statement looks just the same from outside. A probe on a new connection tells the two apart.
"""

import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from time import monotonic
from typing import Any

import psycopg
from psycopg.conninfo import timeout_from_conninfo
from psycopg.errors import ConnectionTimeout

_PROBE_AFTER_SECONDS = 1


class _Silent(psycopg.OperationalError):
    """The server answers nobody."""

    def __init__(self) -> None:
        super().__init__("it does not answer")


class _Overdue(psycopg.OperationalError):
    """The server answers others, but not this call."""


class _WatchedConnection(psycopg.Connection[Any]):
    on_silence: Callable[[float], None]
    """Told ten times a second how long the server has been silent. It raises to give the call up."""

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        """Every exchange of psycopg's with the server goes through this."""
        try:
            return super().wait(self._watched(gen), *args, **kwargs)
        except (_Silent, _Overdue) as error:
            # Otherwise a statement that waits for a lock would hold one of the server's connections.
            if isinstance(error, _Overdue) and psycopg.capabilities.has_cancel_safe():
                with suppress(psycopg.Error):
                    self.cancel_safe(timeout=1)
            self.close()
            raise

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard_at = monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard_at = monotonic()
                else:
                    self.on_silence(monotonic() - heard_at)
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value


class Watchdog:
    """Makes the connections to one server, and gives up their calls."""

    def __init__(self, parameters: Mapping[str, Any], limit: Callable[[], float]) -> None:
        """`limit` says how many seconds the calling thread may wait for a server that is alive."""
        self._parameters, self._limit = parameters, limit
        hosts = 1 + str(parameters.get("host", "")).count(",")
        self._probe_seconds = timeout_from_conninfo(dict(parameters)) * hosts
        self._lock = threading.Lock()
        self._answer_due: float | None = None
        """When the probe in flight is overdue."""
        self._answered_at = 0.0
        self._closed = False

    def connect(self) -> psycopg.Connection[Any]:
        if self.is_silent():
            raise _Silent
        try:
            connection = _WatchedConnection.connect(**self._parameters)
        except ConnectionTimeout:
            self._start_probe(due=monotonic())
            raise _Silent from None
        connection.on_silence = self._on_silence
        return connection

    def is_silent(self) -> bool:
        """While it is, calls fail at once, so that none queues behind others that are bound to time out."""
        due = self._answer_due
        return due is not None and due <= monotonic()

    def close(self) -> None:
        """Give up the calls that are waiting, and stop probing."""
        self._closed = True

    def _on_silence(self, seconds: float) -> None:
        if self._closed or self.is_silent():
            raise _Silent
        if seconds > (limit := self._limit()):
            raise _Overdue(f"a statement got no answer in {limit:g} seconds, and may be waiting for a lock")
        if min(seconds, monotonic() - self._answered_at) > _PROBE_AFTER_SECONDS:
            self._start_probe(due=monotonic() + self._probe_seconds)

    def _start_probe(self, due: float) -> None:
        with self._lock:
            if self._answer_due is None:
                threading.Thread(target=self._probe, name="playwise-probe", daemon=True).start()
            self._answer_due = min(due, self._answer_due or due)

    def _probe(self) -> None:
        try:
            while not self._closed and not self._answers():
                pass
        finally:
            with self._lock:
                self._answer_due, self._answered_at = None, monotonic()

    def _answers(self) -> bool:
        def give_up(seconds: float) -> None:
            if seconds > self._probe_seconds:
                raise _Silent

        try:
            with _WatchedConnection.connect(**self._parameters, autocommit=True) as connection:
                connection.on_silence = give_up
                connection.execute("SELECT 1")  # A pooler accepts connections without the server.
        except (ConnectionTimeout, _Silent):
            return False
        except psycopg.Error:
            pass  # A refusal is an answer too, such as "too many connections". Calls then fail by themselves.
        return True
