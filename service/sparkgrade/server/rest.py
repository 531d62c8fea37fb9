"""The REST application, with its routes for batches and models."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from sparkgrade import limits
from sparkgrade.errors import BusyError
from sparkgrade.line.station import Station
from sparkgrade.server import bodies, openapi, static, uploads, wire
from sparkgrade.server.guard import Guard, json_response
from sparkgrade.server.metrics import BULK
from sparkgrade.server.piece_routes import PieceRoutes
from sparkgrade.server.posts import FRAME_PATH
from sparkgrade.server.service import Service
from sparkgrade.server.watching import Watching

_SLICE_FRAMES = 16


class _Routes:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._uploads = 0

    def _addressed(self, request: Request) -> tuple[wire.Tags, Station]:
        tags = wire.decode_query(dict(request.query_params), wire.Tags)
        return tags, self._service.line.station(tags.station)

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
        self._service.access.check_admin(request.headers)
        _, station = self._addressed(request)
        swap = await bodies.read_call(request, wire.Swap)
        await self._service.line.models.swap(station, swap.model)
        return await self.model_card(request)

    async def roll_back_model(self, request: Request) -> Response:
        self._service.access.check_admin(request.headers)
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
        # Only so that other methods get their 405; `Connection` takes the POST.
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
        middleware=[Middleware(Guard, service)],
        exception_handlers={HTTPException: _routing_error},
    )
