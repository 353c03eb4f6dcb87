"""Requests to Bungie: under the rate limit, retried when that can help, and with the key kept in bounds."""

import json
import logging
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from typing import Any, TypeVar

import httpx

from playwise.core.errors import PlaywiseError
from playwise.sources.bungie.schemas import SUCCESS
from playwise.sources.bungie.settings import BungieSettings
from playwise.sources.io import limits

logger = logging.getLogger(__name__)

T = TypeVar("T")

KEY_VARIABLE = "BUNGIE_API_KEY"
RESUME = "Run the same command again later: what was downloaded is kept."

_GET_A_KEY = (
    f"Create an application at https://www.bungie.net/en/Application, and put its API key in {KEY_VARIABLE}."
)
_MAINTENANCE, _BAD_KEY = 5, {2101, 2102, 2107}
_THROTTLED = {31, 35, 36, 37, 51, 54, 55, 56, 57, 1672}
_TRANSIENT = {2, 3, 1618, 1651, 1652, 1688}
"""Time-outs and faults inside Bungie's servers."""
_REPLY_BYTES = 32 * 2**20
_LONGEST_BACKOFF, _LONGEST_WAIT, _NOTED_WAIT = 60, 3600, 4
_REDIRECTS = 3


class Refused(PlaywiseError):
    """Bungie will not give this one thing, though it may give others."""

    def __init__(self, code: int, words: str) -> None:
        super().__init__(f"Bungie refused a request: {words}.", RESUME)
        self.code, self.words = code, words


class RequestFailed(PlaywiseError):
    """Every try at one request failed."""


class Retryable(Exception):
    """This try failed in a way that the next may not. `wait` is what the server asked for."""

    def __init__(self, reason: str, *, throttled: bool = False, wait: float = 0) -> None:
        super().__init__(reason)
        self.throttled, self.wait = throttled, wait


@dataclass(frozen=True, slots=True)
class Reply:
    body: bytes
    response: Any


def key_from_environment() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip().strip("\"'")
    if not key:
        raise PlaywiseError(f"{KEY_VARIABLE} is not set.", _GET_A_KEY)
    # Checked here, since an HTTP library's complaint about a header would quote it.
    if not re.fullmatch(r"[!-~]+", key):
        raise PlaywiseError(f"{KEY_VARIABLE} has spaces or other characters that no key has.", _GET_A_KEY)
    return key


class BungieClient:
    """Safe to share between threads, which then share one rate limit."""

    def __init__(
        self,
        key: str,
        settings: BungieSettings,
        *,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], object] | None = None,
    ) -> None:
        self.settings, self._key, self._clock = settings, key, clock
        self._stopped, self._lock, self._next = threading.Event(), threading.Lock(), clock()
        self._sleep = sleep or self._stopped.wait
        self._origins = {_origin(httpx.URL(url)) for url in (settings.api_url, settings.reports_url)}
        self._http = httpx.Client(
            headers={"User-Agent": f"Playwise/{metadata.version('playwise')}"},
            timeout=settings.timeout,
            # A proxy would see the key in a request that is not encrypted.
            trust_env=all(scheme == "https" for scheme, _, _ in self._origins),
        )

    def stop(self) -> None:
        """Wake the threads that are waiting, and let none start another request."""
        self._stopped.set()

    def close(self) -> None:
        self._http.close()

    def call(self, url: str, parse: Callable[[Reply], T], *, post: Any = None) -> T:
        """`parse` of a successful reply. It raises `Retryable` for one that is not what was asked for."""
        return self._persist(lambda: parse(self._envelope(httpx.URL(url), post)))

    def download(self, path: str, parse: Callable[[Any], T], on_bytes: Callable[[int], None]) -> T:
        """`parse` of a large static file, which needs no key and is spooled to disk."""

        def attempt() -> T:
            with tempfile.TemporaryFile() as spool, self._open(url, None, {}) as response:
                if not response.is_success:
                    raise _without_envelope(response)
                for chunk in _chunks(response, limits.UNPACKED_BYTES):
                    spool.write(chunk)
                    on_bytes(spool.tell())
                spool.seek(0)
                return parse(spool)

        url = self._joined(httpx.URL(self.settings.api_url), path)
        return self._persist(attempt)

    def _persist(self, attempt: Callable[[], T]) -> T:
        for tried in range(self.settings.retries + 1):
            try:
                return attempt()
            except Retryable as again:
                failure = again
            except httpx.TimeoutException:
                failure = Retryable("the request timed out")
            except httpx.ConnectError as error:
                failure = Retryable(f"no connection ({self._quoted(error)})")
            except httpx.RequestError:
                failure = Retryable("the connection was dropped")
            if tried < self.settings.retries:
                self._back_off(failure, tried)
        raise RequestFailed(
            f"Bungie's API gave no answer in {self.settings.retries + 1} tries: {failure}.", RESUME
        )

    def _back_off(self, failure: Retryable, tried: int) -> None:
        doubling = min(self.settings.backoff * 2**tried, _LONGEST_BACKOFF)
        wait = max(doubling, min(failure.wait, _LONGEST_WAIT))
        logger.log(
            logging.INFO if wait >= _NOTED_WAIT else logging.DEBUG, "Waiting %.0f s: %s.", wait, failure
        )
        if failure.throttled:
            with self._lock:
                self._next = max(self._next, self._clock() + wait)
        else:
            self._sleep(wait)

    def _take_turn(self) -> None:
        while not self._stopped.is_set():
            with self._lock:
                now = self._clock()
                if (wait := self._next - now) < 1e-6:
                    self._next = now + 1 / self.settings.rate
                    return
            self._sleep(wait)
        raise PlaywiseError("The download was stopped.", RESUME)

    @contextmanager
    def _open(self, url: httpx.URL, post: Any, headers: dict[str, str]) -> Iterator[httpx.Response]:
        for _ in range(_REDIRECTS + 1):
            self._take_turn()
            with self._http.stream(
                "GET" if post is None else "POST", url, json=post, headers=headers
            ) as response:
                if not response.has_redirect_location:
                    yield response
                    return
                url = self._joined(url, response.headers["location"])
        raise Retryable("the redirects never ended")

    def _joined(self, base: httpx.URL, reference: str) -> httpx.URL:
        """Where a reply points to, which must be one of the configured hosts."""
        try:
            url = base.join(reference)
        except (httpx.InvalidURL, ValueError):
            raise Retryable("the reply pointed to no valid address") from None
        if _origin(url) not in self._origins:
            raise PlaywiseError(
                f"Bungie's API pointed to {self._quoted(f'{url.scheme}://{url.netloc.decode()}')}, which is "
                "not one of the configured hosts. Nothing was sent there.",
                "If the API has moved, set coach.bungie.api_url and coach.bungie.stats_url.",
            )
        return url

    def _envelope(self, url: httpx.URL, post: Any) -> Reply:
        # The body decides whatever the status is: a private history has come as HTTP 500.
        with self._open(url, post, {"X-API-Key": self._key}) as response:
            body = b"".join(_chunks(response, _REPLY_BYTES))
        try:
            envelope = json.loads(body)
            code, wait = int(envelope["ErrorCode"]), float(envelope.get("ThrottleSeconds") or 0)
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            raise _without_envelope(response) from None
        if code == SUCCESS:
            if wait > 0:
                self._back_off(Retryable("Bungie asked for a pause", throttled=True, wait=wait), 0)
            return Reply(body, envelope.get("Response"))
        words = f"{self._quoted(envelope.get('ErrorStatus', 'error'))}, code {code}"
        if code in _THROTTLED:
            raise Retryable(f"throttled ({words})", throttled=True, wait=wait)
        if code in _TRANSIENT:
            raise Retryable(f"a fault or time-out at Bungie ({words})", wait=wait)
        if code == _MAINTENANCE:
            raise PlaywiseError(f"Bungie's API is down for maintenance ({words}).", RESUME)
        if code in _BAD_KEY:
            raise PlaywiseError(f"Bungie does not accept the key in {KEY_VARIABLE} ({words}).", _GET_A_KEY)
        raise Refused(code, words)

    def _quoted(self, text: object) -> str:
        """Someone else's words, which might echo the key."""
        return re.sub(re.escape(self._key), "[key]", str(text), flags=re.IGNORECASE)[:200]


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _chunks(response: httpx.Response, limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in response.iter_bytes():
        if (size := size + len(chunk)) > limit:
            raise Refused(0, f"its reply is longer than {limit >> 20:,} MiB")
        yield chunk


def _without_envelope(response: httpx.Response) -> Exception:
    """What a reply means that is not Bungie's own, such as a gateway's page or half of a body."""
    status, asked = response.status_code, response.headers.get("retry-after", "")
    if response.is_client_error and status not in (408, 429):
        return RequestFailed(
            f"{response.url.host} answered HTTP {status}, and not as Bungie's API does.",
            "Check the network, the key, and any coach.bungie.api_url or stats_url that you set.",
        )
    wait = int(asked) if re.fullmatch("[0-9]{1,9}", asked) else 0
    return Retryable(f"HTTP {status} without a whole reply", throttled=status == 429, wait=wait)
