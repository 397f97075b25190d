"""Errors as RFC 9457 problem documents, and the status that each kind of error gets."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Match

from tensormachines.app.errors import (
    ConflictError,
    DamagedError,
    NameTakenError,
    NoSpaceError,
    NotFoundError,
    UnavailableError,
)
from tensormachines.app.schemas.fields import describe_errors
from tensormachines.core.errors import InputError, NetworkError, TooLargeError

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER = {"Retry-After": "2"}

_STATUSES: dict[type[BaseException], int] = {
    ClientDisconnect: 400,
    NotFoundError: 404,
    ConflictError: 409,
    DamagedError: 409,
    NameTakenError: 412,
    TooLargeError: 413,
    InputError: 422,
    UnavailableError: 503,
    MemoryError: 503,
    NetworkError: 503,
    NoSpaceError: 507,
}

logger = logging.getLogger("tensormachines")


def status_of(error: BaseException | type[BaseException]) -> int:
    kind = error if isinstance(error, type) else type(error)
    return next((_STATUSES[base] for base in kind.__mro__ if base in _STATUSES), 500)


def problem_response(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **members: Any
) -> Response:
    title = HTTPStatus(status).phrase
    # Messages quote file names, which may hold bytes that are not Unicode.
    detail = detail.encode(errors="backslashreplace").decode()
    document = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    return Response(orjson.dumps(document | members), status, headers, MEDIA_TYPE)


def error_response(request: Request, error: Exception) -> Response:
    status, detail, headers = _explain(request, error)
    if route_path(request.scope).startswith("/v2"):
        # Open Inference Protocol clients look for the message under `error`.
        return Response(orjson.dumps({"error": detail}), status, headers, "application/json")
    if isinstance(error, InputError):
        settling = {"field": error.field, "choices": error.choices}
        members = {name: value for name, value in settling.items() if value is not None}
        return problem_response(status, detail, headers, **members)
    return problem_response(status, detail, headers)


def route_path(scope: Mapping[str, Any]) -> str:
    """The path without the prefix under which a proxy mounts the service."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def _explain(request: Request, error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    if isinstance(error, RequestValidationError):
        located = [{**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors()]
        return 422, describe_errors(located), None
    if isinstance(error, HTTPException):
        detail = error.detail
        if detail == HTTPStatus(error.status_code).phrase:
            asked = f"{request.method} {request.scope['path']}"
            detail = f"`{asked}` cannot be served ({detail.lower()}): /docs lists the routes."
        if error.status_code == 405:
            return 405, detail, {"Allow": _allowed_methods(request)}
        return error.status_code, detail, error.headers
    status = status_of(error)
    if status == 500:
        logger.error("%s %r failed", request.method, request.scope["path"], exc_info=error)
        return 500, "The service met a fault of its own; its log has the details.", None
    if isinstance(error, MemoryError):
        return status, "The service is out of memory: send less at once, or wait.", RETRY_AFTER
    return status, str(error), RETRY_AFTER if status == 503 else None


def _allowed_methods(request: Request) -> str:
    """The router names only those of the first route with this path."""
    allowed = (
        method
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        for route in request.app.routes
        if route.matches({**request.scope, "method": method})[0] is Match.FULL
    )
    return ", ".join(dict.fromkeys(allowed)) or "GET, HEAD"  # Else it is a static file of /docs.
