"""The REST application, with its routes for frames and models."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from time import perf_counter
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope

from sparkgrade import limits
from sparkgrade.errors import BusyError, MediaTypeError
from sparkgrade.line.station import Station
from sparkgrade.server import bodies, openapi, static, uploads, wire
from sparkgrade.server.guard import FRAME_PATH, Guard, bearer_token, json_response
from sparkgrade.server.metrics import BULK
from sparkgrade.server.piece_routes import PieceRoutes
from sparkgrade.server.service import Service
from sparkgrade.server.watching import Watching

_SLICE_FRAMES = 16
_NO_TAGS = wire.Tags()


class _Routes:
    """They read the raw body: a pydantic body would double the time of a request."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._uploads = 0

    def _addressed(self, request: Request) -> tuple[wire.Tags, Station]:
        tags = wire.decode_query(dict(request.query_params), wire.Tags)
        return tags, self._service.line.station(tags.station)

    async def classify(self, scope: Scope, headers: Mapping[str, str], receive: Receive) -> bytes:
        query, line = scope["query_string"], self._service.line
        tags = (
            wire.decode_query(dict(parse_qsl(query.decode("latin-1"), True)), wire.Tags)
            if query
            else _NO_TAGS
        )
        station = line.station(tags.station)
        binary = (kind := bodies.media_type(headers)) == bodies.BINARY
        if not binary and kind not in bodies.JSON_TYPES:
            raise MediaTypeError(
                f"expected application/json or {bodies.BINARY}; files go to /v1/classify/batch"
            )
        most_bytes = limits.BINARY_FRAME_BYTES if binary else limits.JSON_FRAME_BYTES
        body = await bodies.read_body(headers, receive, most_bytes)
        received_at = perf_counter()
        station.note_frame(tags.run, tags.seq)
        if binary:
            frame = wire.binary_frame(body, tags.dtype, station.classifier)
        else:
            frame = wire.json_frame(body, station.classifier)
        result = await line.grade(station, frame, tags, scope["client"], received_at)
        self._service.metrics.count_result(station, "rest", result)
        echoed = result if tags.seq is None else {**result, "run": tags.run, "seq": tags.seq}
        return msgspec.json.encode(echoed)

    async def classify_batch(self, request: Request) -> Response:
        tags, station = self._addressed(request)
        self._service.line.scheduler.check_accepting()
        if self._uploads >= limits.UPLOADS:
            raise BusyError(f"{limits.UPLOADS} batches, the limit, are being graded; send it again")
        items = uploads.items(request, tags.dtype, station.classifier)
        self._uploads += 1
        try:
            async with contextlib.aclosing(items):
                pieces = [await self._grade(station, part) async for part in _slices(items)]
        finally:
            self._uploads -= 1
        return StreamingResponse(_joined(pieces), media_type="application/json")

    async def _grade(self, station: Station, items: list[uploads.Item]) -> bytes:
        results = await self._service.line.scheduler.grade_bulk(
            station, [item.frame for item in items]
        )
        for result in results:
            self._service.metrics.count_result(station, BULK, result)
        named = [{**result, **item.origin} for result, item in zip(results, items, strict=True)]
        return msgspec.json.encode(named)[1:-1]

    async def model_card(self, request: Request) -> Response:
        _, station = self._addressed(request)
        return json_response({"station": station.name, **station.classifier.card()})

    async def swap_model(self, request: Request) -> Response:
        self._service.access.check_admin(bearer_token(request.headers))
        _, station = self._addressed(request)
        body = await bodies.read_body(request.headers, request.receive, limits.HEADER_BYTES)
        await self._service.line.models.swap(
            station, wire.decode_small(body, wire.Swap, "the body").model
        )
        return await self.model_card(request)

    async def roll_back_model(self, request: Request) -> Response:
        self._service.access.check_admin(bearer_token(request.headers))
        await self._service.line.models.roll_back(self._addressed(request)[1])
        return await self.model_card(request)

    async def healthz(self, _: Request) -> Response:
        return json_response({"status": "alive"})

    async def readyz(self, _: Request) -> Response:
        self._service.line.scheduler.check_accepting()
        return json_response({"status": "ready"})

    async def openapi(self, _: Request) -> Response:
        return json_response(openapi.document())

    async def metrics(self, _: Request) -> Response:
        return Response(self._service.metrics.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _slices(items: AsyncIterator[uploads.Item]) -> AsyncIterator[list[uploads.Item]]:
    part = []
    async for item in items:
        part.append(item)
        if len(part) == _SLICE_FRAMES:
            yield part
            part = []
    if part:
        yield part


async def _joined(pieces: list[bytes]) -> AsyncIterator[bytes]:
    yield b'{"results":['
    for number, piece in enumerate(pieces):
        yield b"," + piece if number else piece
    yield b"]}"


async def _routing_error(request: Request, error: Any) -> Response:
    code = "not_found" if error.status_code == 404 else "method_not_allowed"
    body = {"error": {"code": code, "message": f"{error.detail}; /docs lists the routes"}}
    return json_response(body, error.status_code, error.headers)


def create_app(service: Service) -> ASGIApp:
    routes, pieces, watching = _Routes(service), PieceRoutes(service.line), Watching(service.line)
    table = (
        # Only so that other methods get their 405; `Guard` takes the POST.
        ("POST", FRAME_PATH, routes.healthz),
        ("POST", "/v1/classify/batch", routes.classify_batch),
        ("GET", "/v1/model", routes.model_card),
        ("POST", "/v1/model/swap", routes.swap_model),
        ("POST", "/v1/model/rollback", routes.roll_back_model),
        ("GET", "/healthz", routes.healthz),
        ("GET", "/readyz", routes.readyz),
        ("GET", "/metrics", routes.metrics),
        ("POST", "/v1/pieces", pieces.open),
        ("GET", "/v1/pieces", pieces.search),
        ("POST", "/v1/pieces/{id:path}/close", pieces.close),
        ("GET", "/v1/pieces/{id:path}", pieces.show),
        ("GET", "/v1/verdicts", pieces.follow),
        ("GET", "/v1/records.csv", pieces.export),
        ("GET", "/v1/certificate", pieces.certificate),
        ("GET", "/v1/spectrum", pieces.spectrum),
        ("GET", "/v1/order", pieces.order),
        ("PUT", "/v1/order", pieces.order),
        ("DELETE", "/v1/order", pieces.order),
        ("GET", "/v1/live", watching.live),
        ("GET", "/v1/frames", watching.frames),
        ("GET", "/openapi.json", routes.openapi),
        *(("GET", path, static.page) for path in static.FILES),
    )
    return Starlette(
        routes=[
            *(Route(path, route, methods=[method]) for method, path, route in table),
            Mount(static.ASSETS, static.swagger_ui()),
        ],
        middleware=[Middleware(Guard, routes.classify, service)],
        exception_handlers={HTTPException: _routing_error},
    )
