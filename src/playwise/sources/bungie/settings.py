"""The settings `coach.bungie.*`: the API's addresses, the request rate and the retries."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from playwise.core.settings import Section

_API, _STATS = "https://www.bungie.net/Platform", "https://stats.bungie.net/Platform"


class BungieSettings(Section):
    api_url: str = _API
    stats_url: str | None = None
    """Where match reports are: by default Bungie's host for them, or `api_url` if that was changed."""
    rate: float = Field(default=20, gt=0)
    """Requests a second. Bungie allows about 25."""
    connections: int = Field(default=8, ge=1, le=32)
    timeout: float = Field(default=30, gt=0, le=3600)
    retries: int = Field(default=6, ge=0, le=100)
    backoff: float = Field(default=1, gt=0)
    """Seconds before the first retry. Each further wait is twice as long."""

    @field_validator("api_url", "stats_url")
    @classmethod
    def _safe_for_a_key(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        private = parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(parts.hostname))
        plain = url.isascii() and url.isprintable() and not set(url) & set(" @?#")
        if not (private and plain and parts.hostname and parts.port != 0):
            raise ValueError("Give an address like https://HOST/Platform; plain http is for loopback only")
        return url.rstrip("/")

    @property
    def reports_url(self) -> str:
        return self.stats_url or (_STATS if self.api_url == _API else self.api_url)


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False
