"""What HTTP requests pass through: the access checks, and errors in one form."""

import asyncio
from collections.abc import Mapping
from typing import Any

import msgspec
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sparkgrade.errors import BusyError, SparkgradeError, UnauthorizedError, for_sender
from sparkgrade.server.metrics import Metrics
from sparkgrade.server.service import Service
from sparkgrade.server.static import ASSETS, FILES

_OPEN = ("/healthz", "/readyz", *FILES, "/openapi.json")
_HEADERS: dict[type[SparkgradeError], dict[str, str]] = {
    BusyError: {"Retry-After": "1"},
    UnauthorizedError: {"WWW-Authenticate": "Bearer"},
}


def headers_of(scope: Mapping[str, Any]) -> dict[str, str]:
    return {k.decode("latin-1"): v.decode("latin-1") for k, v in reversed(scope["headers"])}


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(body), status, headers, "application/json")


def error_response(failure: Exception, metrics: Metrics) -> Response:
    error = for_sender(failure)
    metrics.count_error("rest", error)
    return json_response(error.body(), error.http_status, _HEADERS.get(type(error)))


class Guard:
    """A route needs the token unless it is listed here as open."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        try:
            is_open = path in _OPEN or path.startswith(f"{ASSETS}/")
            self._service.access.check_request(headers_of(scope), needs_token=not is_open)
            return await self._app(scope, receive, send)
        except asyncio.CancelledError:
            stopped = BusyError("the service stopped before it had finished; send it again")
            response = error_response(stopped, self._service.metrics)
        except Exception as error:
            response = error_response(error, self._service.metrics)
        return await response(scope, receive, send)
