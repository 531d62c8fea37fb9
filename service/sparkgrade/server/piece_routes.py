"""The REST routes for pieces, standing orders and records."""

import asyncio
from collections.abc import AsyncIterator
from typing import TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse

from sparkgrade.errors import MalformedError
from sparkgrade.line.line import Line
from sparkgrade.pieces.requests import Attempt, Closing, Opening, Order, Origin, Seq, Text
from sparkgrade.records import database, papers, search
from sparkgrade.server import bodies, wire
from sparkgrade.server.guard import json_response

T = TypeVar("T")

_KEEP_ALIVE_S = 5
_UNCACHED = {"Cache-Control": "no-store"}


# A mistyped key would otherwise open a piece that expects no grade, or has no heat.
class NewPiece(Opening, forbid_unknown_fields=True):
    pass


class NewOrder(Order, forbid_unknown_fields=True):
    pass


class Close(Closing, forbid_unknown_fields=True):
    pass


class Subject(msgspec.Struct):
    piece: Text | None = None
    attempt: Attempt | None = None
    lot: Text | None = None


class Following(msgspec.Struct):
    station: Text | None = None
    after: Seq | None = None


def _query(request: Request, kind: type[T]) -> T:
    return wire.decode_query({k: v for k, v in request.query_params.items() if v}, kind)


class PieceRoutes:
    def __init__(self, line: Line) -> None:
        self._line, self._desk, self._ledger = line, line.desk, line.ledger

    async def open(self, request: Request) -> Response:
        opening = await bodies.read_call(request, NewPiece)
        self._line.scheduler.check_accepting()
        station = self._line.station(opening.station or _query(request, Origin).station)
        return json_response(await self._desk.open(station, opening, Origin()))

    async def close(self, request: Request) -> Response:
        # In the body or the query: a fence that was passed over could pass half a piece.
        named = msgspec.structs.asdict(_query(request, Closing))
        given = msgspec.structs.asdict(await bodies.read_call(request, Close))
        closing = Closing(
            **named | {key: value for key, value in given.items() if value is not None}
        )
        self._line.scheduler.check_accepting()
        return json_response(await self._desk.close(request.path_params["id"], closing, Origin()))

    async def show(self, request: Request) -> Response:
        piece, attempt = request.path_params["id"], _query(request, Subject).attempt
        record = await self._ledger.read(search.one, piece, attempt)
        earlier = await self._ledger.read(search.search, search.Query(piece, before=record.number))
        return json_response({**msgspec.structs.asdict(record), "earlier": earlier}, 200, _UNCACHED)

    async def search(self, request: Request) -> Response:
        records = await self._ledger.read(search.search, _query(request, search.Query))
        return json_response({"pieces": records}, 200, _UNCACHED)

    async def export(self, request: Request) -> Response:
        query = _query(request, search.Query)
        await self._ledger.read(search.search, msgspec.structs.replace(query, limit=1))

        async def parts() -> AsyncIterator[bytes]:
            with database.reading(self._line.folder.path) as connection:
                pages = papers.csv_parts(search.every(connection, query))
                while part := await asyncio.to_thread(next, pages, b""):
                    yield part

        saved_as = {"Content-Disposition": 'attachment; filename="records.csv"', **_UNCACHED}
        return StreamingResponse(parts(), headers=saved_as, media_type="text/csv")

    async def certificate(self, request: Request) -> Response:
        subject = _query(request, Subject)
        page = await self._ledger.read(papers.certificate, subject.piece, subject.lot)
        return HTMLResponse(page, headers=_UNCACHED)

    async def spectrum(self, request: Request) -> Response:
        subject = _query(request, Subject)
        if not subject.piece:
            raise MalformedError("the query needs 'piece'")
        record = await self._ledger.read(search.one, subject.piece, subject.attempt)
        return json_response(await self._ledger.read(search.comparison, record))

    async def follow(self, request: Request) -> Response:
        """Server-sent events. A subscriber that falls behind is served from the file."""
        resumed = {"after": last} if (last := request.headers.get("last-event-id")) else {}
        wanted = wire.decode_query({**request.query_params, **resumed}, Following)
        station = wanted.station and self._line.station(wanted.station).name
        self._line.folder.check_writable()
        newest = self._ledger.verdict_number
        if (after := newest if wanted.after is None else wanted.after) > newest:
            raise MalformedError(f"the newest verdict is {newest}; were the records restored?")

        async def events() -> AsyncIterator[bytes]:
            yield b"id: %d\n\n" % after
            async for records in self._ledger.follow(after, _KEEP_ALIVE_S):
                yield (
                    b"".join(
                        b"id: %d\ndata: %b\n\n"
                        % (record.verdict_number or 0, msgspec.json.encode(record))
                        for record in records
                        if not station or record.station == station
                    )
                    or b":\n\n"
                )

        return StreamingResponse(events(), headers=_UNCACHED, media_type="text/event-stream")

    async def order(self, request: Request) -> Response:
        station = self._line.station(_query(request, Origin).station)
        if request.method in ("PUT", "DELETE"):
            order = await bodies.read_call(request, NewOrder) if request.method == "PUT" else None
            await self._desk.set_order(station, order and Order(**msgspec.structs.asdict(order)))
        post = self._desk.posts[station.name]
        return json_response({"station": station.name, "order": post.order}, 200, _UNCACHED)
