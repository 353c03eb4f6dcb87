"""HTTP calls to the service, with retries and exponential backoff."""

import json
import random
import re
import time
from collections.abc import Sequence
from datetime import date
from typing import Any

import httpx

from playwise.core.errors import PlaywiseError

_TRANSIENT = frozenset({None, 408, 429, 502, 503, 504})
_MAX_WAIT_SECONDS = 30


class ServiceError(PlaywiseError):
    """The service refused, or could not be reached, in which case `status` is None."""

    status: int | None = None
    code: str = "unreachable"
    details: Sequence[dict[str, Any]] = ()
    retry_after: int = 0
    """The reply's Retry-After, in seconds."""


def service_error(status: int | None, code: str, message: str) -> ServiceError:
    remedy = "Try again later." if status in _TRANSIENT else f"The service said {status}, {code}."
    error = ServiceError(message, remedy)
    error.status, error.code = status, code
    return error


class Connection:
    def __init__(self, url: str, key: str, timeout: float) -> None:
        # Either mistake would otherwise pass for an outage, and events would wait for ever.
        if not re.match(r"https?://[^/]", str(url), re.IGNORECASE):
            raise PlaywiseError("The service's URL is not one.", "Write it like http://127.0.0.1:8000.")
        if not isinstance(key, str) or not re.fullmatch(r"[!-~]+", key.strip()):
            raise PlaywiseError(
                "The key is missing, or has characters that no key has.",
                "Give the secret that `playwise keys --add server` showed.",
            )
        headers = {"Authorization": f"Bearer {key.strip()}", "Content-Type": "application/json"}
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, body: str | None, retries: int) -> Any:
        if self._http.is_closed:
            raise closed_error()
        failures = 0
        while True:
            try:
                return self._request(method, path, body)
            except ServiceError as error:
                failures += 1
                if failures > retries or error.status not in _TRANSIENT:
                    raise
                time.sleep(backoff(failures, error.retry_after))

    def _request(self, method: str, path: str, body: str | None) -> Any:
        try:
            reply = self._http.request(method, path, content=body)
        except httpx.RequestError as cause:
            message = f"The service did not answer ({type(cause).__name__})."
            raise service_error(None, "unreachable", message) from None
        try:
            if reply.is_success:
                return reply.json()
            reported = reply.json()["error"]
            error = service_error(reply.status_code, reported["code"], reported["message"])
            error.details = list(reported["details"])
        except (ValueError, KeyError, TypeError):  # A proxy's own page.
            message = f"The reply was {reply.status_code} {reply.reason_phrase}, and not the service's own."
            error = service_error(reply.status_code, "http", message)
        wait = reply.headers.get("Retry-After", "")
        error.retry_after = int(wait) if wait.isdecimal() else 0
        raise error


def closed_error() -> PlaywiseError:
    return PlaywiseError("The client is closed.", "Make a new one.")


def backoff(failures: int, at_least: float) -> float:
    """Exponential, with jitter, so that many game servers do not all retry at once."""
    return min(at_least + random.uniform(0.5, 1) * 0.2 * 2 ** min(failures, 10), _MAX_WAIT_SECONDS)


def as_json(value: Any) -> str:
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
