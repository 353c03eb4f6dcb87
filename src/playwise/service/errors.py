"""Every error as one shape of reply."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, TypedDict

from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.responses import Response

from playwise.core.errors import PlaywiseError
from playwise.store.database import Conflict, Missing, Unavailable

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2
_LONGEST_NAME = 200
_PLAIN_MESSAGES = {
    "extra_forbidden": "There is no such field; other values go under aspects, features or context",
    "missing": "It is required",
    "string_type": "It must be text, in quotes",
    "string_pattern_mismatch": "It must not hold control characters",
    "model_attributes_type": "It must be a JSON object",
    "model_type": "It must be a JSON object",
    "timezone_aware": "It needs a zone, as in 2025-04-03T14:30:00Z",
}


class Detail(TypedDict):
    index: int | None
    field: str
    message: str


class ApiError(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        details: Sequence[Detail] = (),
        *,
        field: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.message, self.headers = status, code, message, headers
        self.details = details if field is None else [Detail(index=None, field=field, message=message)]

    def response(self) -> Response:
        error = {"code": self.code, "message": self.message, "details": self.details}
        return json_response({"error": error}, self.status, self.headers)


HANDLED_ERRORS = (ApiError, PlaywiseError, RequestValidationError, HTTPException)


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, headers, "application/json")


def bad_rows(details: Sequence[Detail], status: int = 422, code: str = "invalid") -> ApiError:
    first = details[0]
    place = first["field"] if first["index"] is None else f"Row {first['index']}, {first['field']}"
    more = f" There are {len(details) - 1:,} more faults." if len(details) > 1 else ""
    return ApiError(status, code, f"{place}: {first['message']}{more} Nothing was stored.", details)


@contextmanager
def blaming(field: str, index: int | None = None) -> Iterator[None]:
    """Name the field that the library's own errors in this block are about."""
    try:
        yield
    except Unavailable:
        raise
    except PlaywiseError as error:
        api_error = as_api_error(error)
        api_error.details = [Detail(index=index, field=field, message=api_error.message)]
        raise api_error from error


def as_api_error(error: Exception) -> ApiError:
    """`error` is one of `HANDLED_ERRORS`."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, Unavailable):
        # The cause may name the database's host, which is for the log and not for a player.
        logger.error("%s", error.cause)
        message = "The database cannot be used just now. Send the same request again shortly."
        return ApiError(503, "unavailable", message, headers={"Retry-After": str(RETRY_SECONDS)})
    if isinstance(error, PlaywiseError):
        status, code = {Missing: (404, "not_found"), Conflict: (409, "conflict")}.get(
            type(error), (422, "invalid")
        )
        return ApiError(status, code, f"{error.cause} {error.remedy}")
    if isinstance(error, RequestValidationError):
        return bad_rows(list(map(_detail, error.errors())))
    assert isinstance(error, HTTPException)
    status = HTTPStatus(error.status_code)
    return ApiError(
        status,
        status.name.lower(),
        f"{status.phrase}. /openapi.json lists the routes.",
        headers=error.headers,
    )


def _detail(error: Mapping[str, Any]) -> Detail:
    source, *path = error["loc"]
    index = path[1] if len(path) > 1 and isinstance(path[1], int) else None
    names = (path[2:] or path[:1]) if index is not None else path or [source]
    inside = len(names) > 1 and names[0] in ("aspects", "features")
    message = _PLAIN_MESSAGES.get(error["type"], error["msg"].removeprefix("Value error, "))
    return Detail(
        index=index, field=".".join(map(str, names[: 1 + inside]))[:_LONGEST_NAME], message=f"{message}."
    )
