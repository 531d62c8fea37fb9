"""What every HTTP request passes through: the access checks, and errors in one form."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping

import msgspec
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from sparkgrade.errors import BusyError, InternalError, SparkgradeError, UnauthorizedError
from sparkgrade.server.service import Service
from sparkgrade.server.static import ASSETS, FILES

log = logging.getLogger(__name__)

FrameRoute = Callable[[Scope, Mapping[str, str], Receive], Awaitable[bytes]]

FRAME_PATH = "/v1/classify"
PROBES = ("/healthz", "/readyz")


_OPEN = (*PROBES, *FILES, "/openapi.json")
_HEADERS: dict[type[SparkgradeError], dict[str, str]] = {
    BusyError: {"Retry-After": "1"},
    UnauthorizedError: {"WWW-Authenticate": "Bearer"},
}


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(body), status, headers, "application/json")


def bearer_token(headers: Mapping[str, str]) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class Guard:
    """A route needs the token unless it is listed here as open.

    Live frames go straight to `grade`: the framework's layers would take half as long as grading.
    """

    def __init__(self, app: ASGIApp, grade: FrameRoute, service: Service) -> None:
        self._app, self._grade, self._service = app, grade, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in reversed(scope["headers"])}
        path, access = scope["path"], self._service.access
        error: SparkgradeError
        try:
            access.check_browser(headers.get("host"), headers.get("origin"))
            if path not in _OPEN and not path.startswith(f"{ASSETS}/"):
                access.check_sender(bearer_token(headers))
            if path != FRAME_PATH or scope["method"] != "POST":
                return await self._app(scope, receive, send)
            body = await self._grade(scope, headers, receive)
            about = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
            await send({"type": "http.response.start", "status": 200, "headers": about})
            return await send({"type": "http.response.body", "body": body})
        except SparkgradeError as refusal:
            error = refusal
        except asyncio.CancelledError:
            error = BusyError("the service stopped before it had finished; send it again")
        except Exception:
            log.exception("a request failed")
            error = InternalError("the request failed; the service's log has the cause")
        self._service.metrics.count_error("rest", error)
        response = json_response(error.body(), error.http_status, _HEADERS.get(type(error)))
        return await response(scope, receive, send)
