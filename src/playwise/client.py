"""A client for `playwise serve`. It needs only httpx, and threads can share one.

with Client("http://127.0.0.1:8000", key) as playwise:
    offer = playwise.recommend("p1", k=3)
    playwise.record("p1", "cave", outcome="complete", offer_id=offer["offer_id"])
"""

import json
import logging
import random
import threading
import time as clock
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from itertools import islice
from typing import Any, Literal, Self
from urllib.parse import quote

import httpx

from playwise.core.errors import PlaywiseError

__all__ = ["Client", "ServiceError"]

logger = logging.getLogger(__name__)

_PASSING = frozenset({408, 429, 502, 503, 504})
_LONGEST_WAIT = 30


class ServiceError(PlaywiseError):
    """The service refused, or could not be reached, in which case `status` is None."""

    def __init__(self, status: int | None, code: str, message: str, details: Sequence[Any] = ()) -> None:
        passing = status is None or status in _PASSING
        super().__init__(message, "Try again later." if passing else f"The service said {status}, {code}.")
        self.status, self.code, self.details = status, code, list(details)
        self.retry_after = 0


class Client:
    """`key` is an admin key, a server key or a player's token.

    Events are sent in batches of `batch_size`, at least every `flush_seconds` (None: only by `flush`).
    Up to `max_queue` wait in memory through an outage. A call is tried `retries` more times where that is
    safe. `on_refused` gets each event that the service will never take, and why; by default it is logged.
    """

    def __init__(
        self,
        url: str,
        key: str,
        *,
        timeout: float = 10,
        retries: int = 4,
        batch_size: int = 500,
        flush_seconds: float | None = 1,
        max_queue: int = 100_000,
        on_refused: Callable[[dict[str, Any], str], object] | None = None,
    ) -> None:
        if batch_size < 1:
            raise PlaywiseError(f"batch_size is {batch_size}.", "Make it 1 or more.")
        self._http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=timeout)
        self._retries, self._batch_size, self._max_queue = retries, batch_size, max_queue
        self._on_refused = on_refused or _log_refusal
        self._queue: deque[str] = deque()
        self._sending, self._wake, self._closed = threading.Lock(), threading.Event(), False
        self._sender = threading.Thread(target=self._keep_sending, args=[flush_seconds], daemon=True)
        if flush_seconds is not None:
            self._sender.start()

    def record(
        self,
        player_id: str,
        quest_id: str | None = None,
        *,
        outcome: Literal["complete", "fail", "abandon"] | None = None,
        **fields: Any,
    ) -> str:
        """Queue an event and return its id. `fields` are an event's others, such as `type` and `aspects`.

        It gets an id and the present time unless `fields` has them. It is safe once `flush` has returned.
        """
        if self._closed:
            raise PlaywiseError("The client is closed.", "Make a new one.")
        if len(self._queue) >= self._max_queue:
            raise ServiceError(
                None, "queue_full", f"{len(self._queue):,} events are still waiting to be sent."
            )
        event: dict[str, Any] = {"event_id": uuid.uuid4().hex, "time": datetime.now(UTC)} | fields
        # As text at once, so that a bad value fails here and later changes to the caller's objects do not.
        self._queue.append(_json(event | {"player_id": player_id, "quest_id": quest_id, "outcome": outcome}))
        if len(self._queue) >= self._batch_size:
            self._wake.set()
        return event["event_id"]

    def flush(self) -> None:
        """Send what is queued. Where that fails it stays queued, and its ids make sending it again safe."""
        self._flush(self._retries)

    def recommend(self, player_id: str, *, k: int = 10, **fields: Any) -> dict[str, Any]:
        """An offer. `fields` are `player_level`, `candidates`, `exclude`, `where` and `preview`.

        Queued events go first, so that it reflects them. Nothing is tried again: a player is waiting,
        and the game's own order is a better fallback.
        """
        self._flush(0, wait=self._http.timeout.read or -1)
        return self._call("POST", "/v1/recommendations", _json({"player_id": player_id, "k": k} | fields), 0)

    def put_quests(self, quests: Iterable[Mapping[str, Any]]) -> None:
        """Add or replace quests. Each batch is all or nothing."""
        self._in_batches("PUT", "quests", quests)

    def add_matches(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """A row per player and match. Each batch is all or nothing."""
        self._in_batches("POST", "matches", rows)

    def token(self, player_id: str, *, seconds: int = 900) -> str:
        body = _json({"player_id": player_id, "seconds": seconds})
        return self._call("POST", "/v1/tokens", body, self._retries)["token"]

    def player(self, player_id: str) -> dict[str, Any]:
        self.flush()
        return self._call("GET", _player_path(player_id), None, self._retries)

    def erase(self, player_id: str) -> None:
        """For good: the service also drops whatever comes for this id later."""
        self._call("DELETE", _player_path(player_id), None, self._retries)

    def close(self) -> None:
        """Send what is queued. If that raises, the events are still here, and it can be called again."""
        self._closed = True
        self._wake.set()
        if self._sender.is_alive():
            self._sender.join()
        self.flush()
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _keep_sending(self, seconds: float) -> None:
        failures = 0
        while not self._closed:
            self._wake.wait(seconds)
            self._wake.clear()
            try:
                self._flush(0)
                failures = 0
            except Exception as error:
                if not failures:
                    logger.warning("Events stay queued until they can be sent: %s", error)
                failures += 1
                until = clock.monotonic() + _backoff(failures, getattr(error, "retry_after", 0))
                while not self._closed and clock.monotonic() < until:
                    clock.sleep(0.05)

    def _flush(self, retries: int, wait: float = -1) -> None:
        if not self._sending.acquire(timeout=wait):
            raise ServiceError(None, "unreachable", "Earlier events are still being sent.")
        try:
            left = len(self._queue)
            while left:
                batch = [self._queue[n] for n in range(min(self._batch_size, left))]
                refused = self._send(batch, retries)
                for _ in batch:
                    self._queue.popleft()
                left -= len(batch)
                for event, why in refused:
                    self._on_refused(json.loads(event), why)
        finally:
            self._sending.release()

    def _send(self, batch: list[str], retries: int) -> list[tuple[str, str]]:
        """Get the good events stored, and return the bad ones with their faults."""
        try:
            if batch:
                self._call("POST", "/v1/events", f'{{"events":[{",".join(batch)}]}}', retries)
        except ServiceError as error:
            rows = [each for each in error.details if each["index"] is not None]
            if faults := {each["index"]: f"{each['field']}: {each['message']}" for each in rows}:
                good = [event for index, event in enumerate(batch) if index not in faults]
                return [(batch[index], why) for index, why in faults.items()] + self._send(good, retries)
            if error.code not in ("malformed", "invalid") and error.status != 413:
                raise
            if half := len(batch) // 2:
                return self._send(batch[:half], retries) + self._send(batch[half:], retries)
            return [(batch[0], error.cause)]
        return []

    def _in_batches(self, method: str, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        source = map(dict, rows)
        while batch := list(islice(source, self._batch_size)):
            self._call(method, f"/v1/{name}", _json({name: batch}), self._retries)

    def _call(self, method: str, path: str, body: str | None, retries: int) -> Any:
        for failures in range(1, retries + 2):
            try:
                reply = self._http.request(method, path, content=body)
            except httpx.TransportError as trouble:
                error = ServiceError(
                    None, "unreachable", f"The service did not answer ({type(trouble).__name__})."
                )
            else:
                if reply.is_success:
                    return reply.json()
                error = _error(reply)
            if failures > retries or error.status not in (None, *_PASSING):
                break
            clock.sleep(_backoff(failures, error.retry_after))
        raise error


def _error(reply: httpx.Response) -> ServiceError:
    try:
        said = reply.json()["error"]
        error = ServiceError(reply.status_code, said["code"], said["message"], said["details"])
    except (ValueError, KeyError, TypeError):  # A proxy's own page.
        error = ServiceError(
            reply.status_code, "http", f"The reply was {reply.status_code} {reply.reason_phrase}."
        )
    wait = reply.headers.get("Retry-After", "")
    error.retry_after = int(wait) if wait.isdecimal() else 0
    return error


def _backoff(failures: int, at_least: float) -> float:
    """Partly at random, so that many game servers do not all come back at once."""
    return min(at_least + random.uniform(0.5, 1) * 0.2 * 2 ** min(failures, 10), _LONGEST_WAIT)


def _player_path(player_id: str) -> str:
    # Dots too, or the id ".." would be a step up.
    return "/v1/players/" + quote(player_id, safe="").replace(".", "%2E")


def _json(value: Any) -> str:
    def plain(other: Any) -> Any:
        if isinstance(other, date):
            return other.isoformat()
        if hasattr(other, "tolist"):
            return other.tolist()
        if isinstance(other, set | frozenset):
            return list(other)
        raise TypeError(f"JSON has no {type(other).__name__}")

    try:
        return json.dumps(value, default=plain, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise PlaywiseError(
            f"This cannot be sent: {error}.", "Leave out a value that is not known."
        ) from None


def _log_refusal(event: dict[str, Any], why: str) -> None:
    logger.error("The service refused the event %r, which is dropped. %s", event["event_id"], why)
