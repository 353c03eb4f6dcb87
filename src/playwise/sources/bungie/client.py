"""HTTP requests to Bungie's API: rate-limited, retried, and sending the key only to the configured hosts."""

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
from typing import Any, TypeVar, cast

import httpx
import tenacity

from playwise.core.errors import PlaywiseError
from playwise.core.files import writing_temporary_files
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
_MAX_BACKOFF_SECONDS, _MAX_WAIT_SECONDS = 60, 3600
_LOGGED_WAIT_SECONDS = 4
_REDIRECTS = 3


class Refused(PlaywiseError):
    """Bungie will not give this one thing, though it may give others."""

    def __init__(self, code: int, words: str) -> None:
        super().__init__(f"Bungie refused a request: {words}.", RESUME)
        self.code, self.words = code, words


class RequestFailed(PlaywiseError):
    """A request got no usable answer, and retrying is over or cannot help."""


class Retryable(Exception):
    """A transient failure. `wait` is what the server asked for. `throttled` stops all threads."""

    def __init__(self, reason: str, *, throttled: bool = False, wait: float = 0) -> None:
        super().__init__(reason)
        self.throttled, self.wait = throttled, min(wait, _MAX_WAIT_SECONDS)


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
        sleep: Callable[[float], Any] | None = None,
    ) -> None:
        self.settings, self._key, self._clock = settings, key, clock
        self._stopped, self._lock = threading.Event(), threading.Lock()
        self._next_request_at = clock()
        self._sleep: Callable[[float], Any] = sleep or self._stopped.wait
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
        return self._with_retries(lambda: parse(self._envelope(httpx.URL(url), post)))

    def download(self, path: str, parse: Callable[[Any], T], on_bytes: Callable[[int], None]) -> T:
        """`parse` of a large static file, which needs no key and is spooled to disk."""

        def attempt() -> T:
            with tempfile.TemporaryFile() as spool, self._open(url, None, {}) as response:
                if not response.is_success:
                    raise _error_without_envelope(response)
                for chunk in _chunks(response, limits.UNPACKED_BYTES):
                    with writing_temporary_files():
                        spool.write(chunk)
                        spool.flush()
                    on_bytes(spool.tell())
                spool.seek(0)
                return parse(spool)

        url = self._allowed_url(httpx.URL(self.settings.api_url), path)
        return self._with_retries(attempt)

    def _with_retries(self, attempt: Callable[[], T]) -> T:
        tries = self.settings.retries + 1
        exponential = tenacity.wait_exponential(self.settings.backoff, max=_MAX_BACKOFF_SECONDS)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Retryable),
            stop=tenacity.stop_after_attempt(tries),
            wait=lambda state: max(exponential(state), _failure(state).wait),
            before_sleep=lambda state: self._begin_wait(_failure(state), state.upcoming_sleep),
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except Retryable as failure:
            raise RequestFailed(f"Bungie's API gave no answer in {tries} tries: {failure}.", RESUME) from None

    def _begin_wait(self, reason: Retryable, seconds: float) -> None:
        level = logging.INFO if seconds >= _LOGGED_WAIT_SECONDS else logging.DEBUG
        logger.log(level, "Waiting %.0f s: %s.", seconds, reason)
        if reason.throttled:
            with self._lock:
                self._next_request_at = max(self._next_request_at, self._clock() + seconds)

    def _wait_for_rate_limit(self) -> None:
        """Space the requests of all threads evenly."""
        while not self._stopped.is_set():
            with self._lock:
                now = self._clock()
                if (wait := self._next_request_at - now) < 1e-6:
                    self._next_request_at = now + 1 / self.settings.rate
                    return
            self._sleep(wait)
        raise PlaywiseError("The download was stopped.", RESUME)

    @contextmanager
    def _open(self, url: httpx.URL, post: Any, headers: dict[str, str]) -> Iterator[httpx.Response]:
        """Follows redirects itself, to check each host before the key goes there."""
        method = "GET" if post is None else "POST"
        try:
            for _ in range(_REDIRECTS + 1):
                self._wait_for_rate_limit()
                with self._http.stream(method, url, json=post, headers=headers) as response:
                    if not response.has_redirect_location:
                        yield response
                        return
                    url = self._allowed_url(url, response.headers["location"])
        except httpx.TimeoutException:
            raise Retryable("the request timed out") from None
        except httpx.ConnectError as error:
            raise Retryable(f"no connection ({self._redacted(error)})") from None
        except httpx.RequestError:
            raise Retryable("the connection was dropped") from None
        raise Retryable("the redirects never ended")

    def _allowed_url(self, base: httpx.URL, reference: str) -> httpx.URL:
        """Resolve a reference from a reply, which must lead to one of the configured hosts."""
        try:
            url = base.join(reference)
        except (httpx.InvalidURL, ValueError):
            raise Retryable("the reply pointed to no valid address") from None
        if _origin(url) not in self._origins:
            host = self._redacted(f"{url.scheme}://{url.netloc.decode()}")
            raise PlaywiseError(
                f"Bungie's API pointed to {host}, which is not one of the configured hosts. "
                "Nothing was sent there.",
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
            raise _error_without_envelope(response) from None
        if code == SUCCESS:
            if wait > 0:
                pause = Retryable("Bungie asked for a pause", throttled=True, wait=wait)
                first_backoff = min(self.settings.backoff, _MAX_BACKOFF_SECONDS)
                self._begin_wait(pause, max(first_backoff, pause.wait))
            return Reply(body, envelope.get("Response"))
        words = f"{self._redacted(envelope.get('ErrorStatus', 'error'))}, code {code}"
        if code in _THROTTLED:
            raise Retryable(f"throttled ({words})", throttled=True, wait=wait)
        if code in _TRANSIENT:
            raise Retryable(f"a fault or time-out at Bungie ({words})", wait=wait)
        if code == _MAINTENANCE:
            raise PlaywiseError(f"Bungie's API is down for maintenance ({words}).", RESUME)
        if code in _BAD_KEY:
            raise PlaywiseError(f"Bungie does not accept the key in {KEY_VARIABLE} ({words}).", _GET_A_KEY)
        raise Refused(code, words)

    def _redacted(self, text: object) -> str:
        """A server's or a library's text, shortened and with any echo of the key removed."""
        return re.sub(re.escape(self._key), "[key]", str(text), flags=re.IGNORECASE)[:200]


def _failure(state: tenacity.RetryCallState) -> Retryable:
    assert state.outcome is not None
    return cast(Retryable, state.outcome.exception())


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _chunks(response: httpx.Response, limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in response.iter_bytes():
        if (size := size + len(chunk)) > limit:
            raise Refused(0, f"its reply is longer than {limit >> 20:,} MiB")
        yield chunk


def _error_without_envelope(response: httpx.Response) -> Exception:
    """The error for a reply that is not Bungie's own, such as a gateway's page or half of a body."""
    status, asked = response.status_code, response.headers.get("retry-after", "")
    if response.is_client_error and status not in (408, 429):
        return RequestFailed(
            f"{response.url.host} answered HTTP {status}, and not as Bungie's API does.",
            "Check the network, the key, and any coach.bungie.api_url or stats_url that you set.",
        )
    wait = int(asked) if re.fullmatch("[0-9]{1,9}", asked) else 0
    return Retryable(f"HTTP {status} without a whole reply", throttled=status == 429, wait=wait)
